// Keeps the stage: which view shows, and what is folded. The summary lies over the diagram of steps.

const stage = { diagrams: {}, view: "", diagram: null, elements: new Map(), selection: null };
// The least scales at which titles can be made out, the small print can, and a card is easy to read.
const titleScale = 0.4;
const legibleScale = 0.68;
const readingScale = 0.85;
const maxShownCards = 4000;
// A graph of no more cards than this starts unfolded, even if it must be scrolled.
const maxOpenGraph = 300;
// A plan of more steps than this opens on its summary. With times, the summary has more to say.
const maxStepsAtAGlance = { timed: 4, untimed: 24 };

function firstView() {
  return steps.length > maxStepsAtAGlance[profile ? "timed" : "untimed"] ? "summary" : "steps";
}

// The view is "summary", "steps" or "nodes".
function showView(view) {
  const name = view === "nodes" ? "nodes" : "steps";
  const isNew = !stage.diagrams[name];
  const diagram = (stage.diagrams[name] ??= indexedDiagram(data[name]));
  byId("stage").dataset.view = stage.view = view;
  for (const other of ["summary", "steps", "nodes"]) byId(`show-${other}`).ariaPressed = other === view;
  if (diagram === stage.diagram) return;
  if (stage.selection?.group) stage.selection = null;
  fill(byId("world")); // whose cards belong to the other diagram
  stage.diagram = diagram;
  if (isNew) unfoldAtFirst();
  redraw();
  if (name === "steps" && isNew) fit();
  else lookAtStart();
}

function switchView(view) {
  if (view === "nodes" && !data.nodes) return;
  showView(view);
  goTo(stage.selection);
}

// Opens as many whole levels as stay legible, and then the costliest groups that still fit.
function unfoldAtFirst() {
  const { root, groups, cards } = stage.diagram;
  if (stage.view === "nodes" && cards.length <= maxOpenGraph) {
    for (const group of groups) group.open = group.steps.length > 0;
    return;
  }
  arrange(root);
  const floor = Math.min(legibleScale, fittingScale(root.box));
  const tryOpening = (some) => {
    for (const group of some) group.open = true;
    arrange(root);
    const fits = fittingScale(root.box) >= floor;
    for (const group of some) group.open = fits;
    return fits;
  };
  const folded = () => shownIn(root).filter((card) => card.children && !card.open && card.steps.length > 0);
  while (folded().length > 0 && tryOpening(folded()));
  for (const group of costliest(folded())) {
    if (!tryOpening([group])) break;
  }
}

function redraw() {
  const { root, arrows } = stage.diagram;
  const focused = focusedCard();
  arrange(root);
  const shown = shownIn(root);
  stage.elements = new Map(shown.map((card) => [card, { card: cardElement(card), frame: card.open && frameElement(card) }]));
  const elements = [...stage.elements.values()];
  fill(byId("world"),
    elements.map(({ frame }) => frame),
    arrowLayer(shownArrows(stage.diagram, arrows)),
    html("div", { id: "traced" }),
    elements.map(({ card }) => card));
  setTabStop(shown[0]);
  if (focused) focusCard(shownAs(focused));
  markSelection();
  markMatches();
}

// The group's top stays where it is on the screen.
function toggle(group) {
  const before = group.box;
  group.open = !group.open;
  redraw();
  panBy((before.centre - group.box.centre) * camera.scale, (before.top - group.box.top) * camera.scale);
  const scale = Math.max(fittingScale(group.box), legibleScale);
  if (scale < camera.scale) lookAt(group.box, scale);
  else bringIntoView(group.box);
}

function foldAll() {
  showNotice();
  for (const group of stage.diagram.groups) group.open = false;
  redraw();
  fit();
}

// Opens level after level, and stops before the browser would labour.
function unfoldAll() {
  const { root } = stage.diagram;
  for (;;) {
    const shown = shownIn(root);
    const folded = shown.filter((card) => card.children && !card.open);
    if (folded.length === 0) break;
    if (shown.length + sum(folded, (group) => group.children.length) > maxShownCards) {
      showNotice(`Unfolding stops at ${numberText(maxShownCards)} cards. Click a group to go further.`);
      break;
    }
    for (const group of folded) group.open = true;
  }
  redraw();
  lookAtStart();
}

// Shows everything if titles would be legible, and otherwise the top, where the data comes in.
function lookAtStart() {
  const { root } = stage.diagram;
  const scale = fittingScale(root.box);
  const first = shownIn(root).find((card) => card.open || card.children || card.step);
  if (scale >= titleScale || !first) lookAt(root.box, scale);
  else lookAt({ ...root.box, centre: first.box.centre, top: first.box.top - frameHeader - cardHeights.step }, readingScale);
}

function fit() {
  lookAt(stage.diagram.root.box);
}

function showNotice(text = data.notice) {
  byId("notice").textContent = text;
}

// A click on a scope folds or unfolds it, and leaves any step, node or buffer selected.
function activate(card) {
  const { selection } = stage;
  if (card.children && !(card.step && card.open && selection?.step !== card.step)) toggle(card);
  if (!card.children || card.step || !selection || selection.group) select(subjectOf(card));
}

function reveal(card) {
  if (!card) return;
  const wasHidden = shownAs(card) !== card || (card.kind === "fused" && !card.open);
  for (let group = card.kind === "fused" ? card : card.parent; group; group = group.parent) group.open = true;
  if (wasHidden) redraw();
  if (wasHidden || camera.scale < titleScale) lookAt(card.box, Math.max(camera.scale, readingScale));
  else bringIntoView(card.box);
}

function cardAt(element) {
  return stage.diagram.cards[element?.closest("[data-card]")?.dataset.card];
}

function focusedCard() {
  return cardAt(document.activeElement);
}

// Tab stops at one card only; the arrow keys go from there to the others.
function setTabStop(card) {
  byId("world").querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
  stage.elements.get(card)?.card.setAttribute("tabindex", 0);
}

function focusCard(card) {
  setTabStop(card);
  stage.elements.get(card)?.card.focus({ preventScroll: true });
}
