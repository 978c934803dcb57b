/** Two searches and a draw in one batch, on either back end. Each request takes its rows by default. */
export async function searchRealRows({ create, sample, read }) {
  const searches = [create([464], 3), create([11, 13], 2)];
  const requests = [
    { search: searches[0], maxTokens: 4, noRepeatNgramSize: 1, lengthPenalty: 0.5, earlyStopping: "never" },
    { search: searches[1], maxTokens: 4, renormalize: true, beamMasks: [Uint32Array.of(0xff00), Uint32Array.of(0xff)] },
    { temperature: 0 },
  ];
  const steps = [];
  for (let step = 0; step < 4; step++) {
    const samples = await sample(requests);
    steps.push(
      samples.map(({ token, beams, finish }) => [token, finish, beams.map((beam) => [beam.parent, beam.token])]),
    );
  }
  return { steps, updates: await read(searches), searches };
}
