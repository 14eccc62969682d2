// Spends half a second of CPU time in one JavaScript function.
function hotLoop(seed) {
  for (let turn = 0; turn < 1000000; turn++) seed = (Math.imul(seed, 31) + turn) | 0;
  return seed;
}

function driveLoop() {
  const start = process.cpuUsage();
  let seed = 1;
  while (process.cpuUsage(start).user < 500000) seed = hotLoop(seed);
  return seed;
}

console.log(driveLoop());
