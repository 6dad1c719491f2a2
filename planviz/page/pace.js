// Judges how near each step of a profile comes to the device's peak, and why it comes no nearer.

// A step that reaches this share of a peak is held back by it.
const boundShare = 0.6;
// Only the caches give more than this share of the memory's bandwidth.
const cachedShare = 1.25;
// A step that is quicker than this, or moves less, spends much of its time starting.
const briefNanos = 10e3;
const fewBytes = 4096;
// A product with shorter sums than this does little arithmetic for each result.
const fewTerms = 48;

// Steps that run side by side share the device. A step's room is the part of it that it had.
function judgePaces() {
  const fairClock = fairTimes();
  for (const step of stepsInOrder) {
    const { elapsedNs, gflopPerSecond, gbPerSecond } = step.time;
    const fair = sum(step.spans, (span) => fairClock.get(span.endNs) - fairClock.get(span.startNs));
    step.room = step.runner?.room ?? (fair > 0 ? Math.min(fair / elapsedNs, 1) : 1);
    const [arithmetic, bandwidth] = [gflopPerSecond / data.peak.gflopPerSecond, gbPerSecond / data.peak.gbPerSecond]
      .map((share) => (step.bodies.length > 0 ? 0 : share / step.room));
    step.pace = { arithmetic, bandwidth, share: Math.min(Math.max(arithmetic, bandwidth), 1) };
  }
}

// Maps the ends of each span to a clock that runs 1/n as fast while n spans are open.
function fairTimes() {
  const events = profile.spans.flatMap(({ startNs, endNs }) => [[startNs, 1], [endNs, -1]]).sort(([a], [b]) => a - b);
  const clock = new Map();
  let [last, fair, open] = [0, 0, 0];
  for (const [time, change] of events) {
    fair += (time - last) / Math.max(open, 1);
    clock.set(time, fair);
    [last, open] = [time, open + change];
  }
  return clock;
}

function isWeight({ home }) {
  return home === "constant" || home === "variable";
}

// Returns how long each worker or stream gave to a step.
function trackTimes(step) {
  const tracks = Map.groupBy(step.spans, (span) => span.track);
  return new Map([...tracks].map(([track, spans]) => [track, sum(spans, (span) => span.endNs - span.startNs)]));
}

function bytesOf(ids, qualifies) {
  return sum(ids.map((id) => buffers[id]).filter(qualifies), (buffer) => buffer.bytes);
}

function trafficText({ reads, bytes, work }) {
  const weights = Math.min(bytesOf(reads, isWeight), bytes); // it may read only a part of them
  return work === "matmul" && weights > bytes / 2 ? `reads ${bytesText(weights)} of weights` : `moves ${bytesText(bytes)}`;
}

// Gives the likeliest reason that a step with a pace is no quicker.
function causeOf(step) {
  const { pace, cost, bytes, runs } = step;
  const repeats = runs > 1 ? `, ${numberText(runs)} times over` : "";
  const traffic = trafficText(step);
  if (step.bodies.length > 0) return "starting its bodies' steps, and timing them";
  if (runs === 0) return "it did not run";
  if (pace.share >= boundShare && bytes >= fewBytes) {
    if (pace.arithmetic >= Math.min(pace.bandwidth, boundShare)) return "bound by arithmetic";
    return `bound by bandwidth: ${traffic}${pace.bandwidth > cachedShare ? ", cached" : ""}${repeats}`;
  }
  if (step.emitterNote && step.emitter === "portable") return `no machine code: ${step.emitterNote}`;
  if (cost / runs < briefNanos) return `too small to get up to speed${repeats}`;

  const times = [...trackTimes(step).values()];
  const leavesWorkersIdle = /\d workers/.test(data.plan.device) && step.room > 0.9;
  if (leavesWorkersIdle && (step.chunks === 1 || times.length === 1)) return `only one worker ran it, and it ${traffic}${repeats}`;
  const results = bytesOf(step.writes, ({ home }) => home === "result");
  if (results > bytes / 3 && !step.runner) return `writes ${bytesText(results)} of results, which is slow if their memory is new`;
  if (leavesWorkersIdle && Math.min(...times) < cost / 2) return "its workers finish unevenly";
  if (sets.traits.transposes.steps.includes(step)) return `transposes as it ${traffic}`;
  const terms = step.work === "matmul" && step.loops[0].inner && step.loops[0].tad.length;
  if (terms && terms < fewTerms) return `each sum has only ${countText(terms, "term")}, so loading and storing dominate`;
  return pace.arithmetic > pace.bandwidth ? "below the peak of arithmetic" : `below the peak of bandwidth: ${traffic}`;
}
