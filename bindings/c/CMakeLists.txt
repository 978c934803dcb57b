# Builds the libraries with Cargo, and installs them for find_package and pkg-config.
cmake_minimum_required(VERSION 3.20)
project(logit_sampler VERSION 0.1.0 LANGUAGES C)
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(CARGO_PROFILE release CACHE STRING "Cargo's profile")
set(CARGO_TARGET_DIR "${CMAKE_BINARY_DIR}/target" CACHE PATH "Where Cargo builds")
string(REGEX REPLACE "^dev$" debug folder "${CARGO_PROFILE}")
set(built "${CARGO_TARGET_DIR}/${folder}")
add_custom_target(libraries ALL
  COMMAND cargo build --locked --package logit-sampler-c --profile ${CARGO_PROFILE} --target-dir "${CARGO_TARGET_DIR}"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" USES_TERMINAL VERBATIM)

set(static_name "${CMAKE_STATIC_LIBRARY_PREFIX}logit_sampler_c${CMAKE_STATIC_LIBRARY_SUFFIX}")
set(shared_name "${CMAKE_SHARED_LIBRARY_PREFIX}logit_sampler_c${CMAKE_SHARED_LIBRARY_SUFFIX}")
# What Rust's standard library needs.
set(system_libraries pthread dl m)
if(WIN32)
  set(system_libraries ntdll userenv ws2_32 dbghelp)
  install(FILES "${built}/${shared_name}.lib" TYPE LIB)
endif()
list(JOIN system_libraries " -l" system_flags)
file(RELATIVE_PATH from_pkgconfig "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/logit_sampler")
configure_package_config_file(packaging/config.cmake.in logit_sampler-config.cmake
  INSTALL_DESTINATION "${package}" PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(logit_sampler-config-version.cmake COMPATIBILITY SameMinorVersion)
configure_file(packaging/logit_sampler.pc.in logit_sampler.pc @ONLY)

install(FILES "${built}/${static_name}" "${built}/${shared_name}" TYPE LIB)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES "${PROJECT_BINARY_DIR}/logit_sampler-config.cmake" "${PROJECT_BINARY_DIR}/logit_sampler-config-version.cmake"
  DESTINATION "${package}")
install(FILES "${PROJECT_BINARY_DIR}/logit_sampler.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
