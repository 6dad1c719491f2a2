// Gathers steps into the sets that a person tuning a model asks about.

// A layer is the steps of one op in the source, such as the three of a convolution by Winograd's method.
// A folded layer is those of that op in each of some repeated scopes.
const sets = { all: [], ops: [], layers: [], foldedLayers: [], scopes: null, traits: {} };

function gatherSets() {
  if (data.peak) judgePaces();
  sets.ops = groupedSets(chiefOp, chiefOp);
  sets.scopes = scopeSet(data.scopes, "");
  sets.layers = groupedSets((step) => [step.scope, step.source, opText(step), step.work === "matmul" && step.chief], (step) => layerTitle(step));
  // An ONNX node's source is its name, which starts with its scope.
  const place = (step) => [step.foldedScope, step.source?.replace(step.scope, ""), opText(step)];
  sets.foldedLayers = groupedSets(place, (step) => layerTitle(step, step.foldedScope));
  const traits = {
    transposes: (step) => step.transposes || step.loops?.some((loop) => loop.vectors === "tiles"),
    Winograd: (step) => step.phases?.some((phase) => phase.startsWith("Winograd")),
    "no machine code": (step) => step.emitterNote && step.emitter === "portable",
  };
  for (const [title, has] of Object.entries(traits)) sets.traits[title] = newSet(title, steps.filter(has));
}

function groupedSets(key, title) {
  const groups = Map.groupBy(steps, (step) => JSON.stringify(key(step)));
  return costliest([...groups.values()].map((some) => newSet(title(some[0]), some)));
}

// Its share is the mean of its steps' shares of the peak, weighted by their times.
function newSet(title, someSteps) {
  const cost = costOf(someSteps);
  const share = data.peak ? sum(someSteps, (step) => step.cost * step.pace.share) / Math.max(cost, 1) : undefined;
  const set = { id: sets.all.length, title, steps: someSteps, cost, share };
  sets.all.push(set);
  return set;
}

// A scope with nothing but one other is joined to it.
function scopeSet({ title, copies, steps: own = [], children = [] }, above) {
  const [only] = children;
  if (title && !copies && own.length === 0 && children.length === 1) return scopeSet({ ...only, title: `${title}/${only.title}` }, above);
  const path = above ? `${above}/${title}` : title;
  const inner = children.map((child) => scopeSet(child, path));
  const ownSteps = own.map((id) => steps[id]);
  for (const step of ownSteps) step.foldedScope = path;
  const set = newSet(path, [...ownSteps, ...inner.flatMap((child) => child.steps)]);
  if (inner.length > 0 && own.length > 0) {
    inner.push(Object.assign(newSet(path ? `${path} itself` : "outside any scope", ownSteps), { name: path ? "(itself)" : "(no scope)", children: [] }));
  }
  return Object.assign(set, { name: title, copies, children: costliest(inner) });
}

function chiefOp(step) {
  const chief = nodes.get(step.chief);
  if (step.checks && step.bodies.length === 0) return "Check";
  return chief && step.written.length > 0 ? (chief.written ?? chief.op) : "Copy";
}

// An ONNX node's own name joins its scope if it says more than its op, as "LSTM_1" does.
function layerTitle(step, scope = step.scope) {
  const name = step.source?.includes(`${step.scope}/`) && step.source.split("/").at(-1);
  if (scope) return name && name !== chiefOp(step) ? `${scope}/${name}` : scope;
  return step.source || `step ${step.number}`;
}

// Describes a step's chief op by its shapes, as "Conv 3×3, 64 → 256 channels".
function opText(step) {
  const chief = nodes.get(step.chief);
  const [x, kernel] = (chief?.operands ?? []).map((operand) => operand.shape);
  if (step.bodies.length > 0) return `${step.routine}: ${step.caption.loop}`;
  if (chief?.op === "Conv" && kernel) {
    const depthwise = kernel[1] === 1 && x[1] > 1 ? " depthwise" : "";
    const [window, size] = [kernel, chief.shape].map((shape) => (shape.length === 3 ? `${shape[2]} long` : shape.slice(2).join("×")));
    return `${chiefOp(step)} ${window}${depthwise}, ${x[1]} → ${chief.shape[1]} channels, to ${size}`;
  }
  if (chief?.op === "MatMul" && kernel) return `${chiefOp(step)} ${listText(x)} × ${listText(kernel)}`;
  return chief ? `${chiefOp(step)} ${listText(chief.shape)}` : chiefOp(step);
}
