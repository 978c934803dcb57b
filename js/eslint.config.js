import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: ["core", "dist"] },
  js.configs.recommended,
  {
    files: ["**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  { files: ["**/*.js"], ignores: ["test/page/**"], languageOptions: { globals: globals.node } },
  { files: ["test/page/**"], languageOptions: { globals: globals.browser } },
);
