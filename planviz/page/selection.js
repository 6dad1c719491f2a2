// What is selected. A subject is {step}, {node}, {buffer}, {group} for a card that folds, {set} or {peak}.

function subjectOf(card) {
  if (card.step) return { step: card.step };
  if (card.children) return { group: card };
  return card.kind === "node" ? { node: nodes.get(card.ref) } : { buffer: buffers[card.ref] };
}

function stepsOf(subject) {
  const { step, node, group, set, buffer, peak } = subject ?? {};
  if (buffer) return steps.filter(({ reads, writes }) => reads.includes(buffer.id) || writes.includes(buffer.id));
  if (peak) return aliveAtPeak().length > 0 ? [steps[data.plan.peakStep]] : [];
  return step ? [step] : ((node ?? group ?? set)?.steps ?? []);
}

// Finds the card that best stands for a subject in the present diagram.
function cardOf(subject) {
  const { step, node, buffer, group } = subject ?? {};
  const find = (kinds, ref) => stage.diagram.cards.find((card) => card.ref === ref && kinds.includes(card.kind));
  if (step) return find(["step", "fused"], step.id) ?? find(["node"], step.chief);
  if (node) {
    const end = buffers.find((b) => b.node === node.id && b.home === "feed");
    return find(["node"], node.id) ?? find(["step"], node.steps[0]?.id) ?? find(["input"], end?.id);
  }
  if (buffer) return find(["input", "output"], buffer.id) ?? find(["node"], buffer.node) ?? find(["step"], buffer.writer?.id);
  const [chief] = costliest(stepsOf(subject));
  return group ?? (chief && cardOf({ step: chief }));
}

function select(subject) {
  stage.selection = subject;
  showNotice();
  markSelection();
  showDetails();
  writeAddress();
}

// Selects something that was chosen away from the diagram, shows it there, and takes the focus along.
function goTo(subject) {
  const origin = document.activeElement;
  select(subject);
  reveal(cardOf(subject));
  if (subject && origin !== byId("search")) focusSelection(origin);
}

function focusSelection(origin) {
  const { step, node, group, buffer, set } = stage.selection;
  const chart = origin.closest(".chart")?.id ?? (stage.view === "summary" && "strip");
  const blocks = chartBlocks[chart]?.filter(({ item }) => item === (step ?? buffer)).map(({ element }) => element) ?? [];
  const card = stage.view !== "summary" && cardOf(stage.selection);
  if (set && stage.view === "summary" && byId("summary").contains(origin)) return;
  if (blocks.length > 0) focusBlock(blocks.includes(origin) ? origin : blocks[0]);
  else if (card && (step || node || group)) focusCard(card);
  else byId("details").focus();
}

function markSelection() {
  for (const element of document.querySelectorAll(".selected, .related")) element.classList.remove("selected", "related");
  const { diagram, selection } = stage;
  const card = cardOf(selection);
  const elements = card ? stage.elements.get(shownAs(card)) : {};
  for (const element of Object.values(elements)) element && element.classList.add("selected");

  // Several steps may compute one node, so a step's nodes need not all lie in its frame.
  const chosen = new Set(selection?.group ? [] : stepsOf(selection));
  const isRelated = (other) => (other.kind === "node" ? nodes.get(other.ref).steps.includes(selection?.step) : chosen.has(other.step));
  for (const [other, { card: element }] of stage.elements) element.classList.toggle("related", isRelated(other));

  const crosses = ({ from, to }) => isWithin(diagram.cards[from], card) !== isWithin(diagram.cards[to], card);
  fill(byId("traced"), card && arrowLayer(shownArrows(diagram, diagram.arrows.filter(crosses)), "traced"));
  markCharts(selection);
  if (selection?.set) for (const row of document.querySelectorAll(`[data-set="${selection.set.id}"]`)) row.classList.add("selected");
}
