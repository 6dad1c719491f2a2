// The keyboard.

const directions = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };
const zoomFactor = 1.25;

const keyHelp = [
  [["↑", "↓", "←", "→"], "move"], [["Enter"], "select, fold"],
  [["Shift", "↑"], "pan"], [["+", "−", "0"], "zoom, fit"],
  [["[", "]"], "fold, unfold all"], [["n", "p"], "next, previous step"],
  [["/"], "search"], [["g"], "plan or graph"],
  [["s"], "summary"], [["m"], "memory peak"],
  [["t"], "light or dark"], [["Esc"], "clear"],
];

const shortcuts = {
  "/": () => byId("search").focus(),
  "+": () => zoomBy(zoomFactor),
  "=": () => zoomBy(zoomFactor),
  "-": () => zoomBy(1 / zoomFactor),
  0: fit,
  "[": foldAll,
  "]": unfoldAll,
  n: () => goToNeighbouringStep(1),
  p: () => goToNeighbouringStep(-1),
  g: () => switchView(stage.view === "steps" ? "nodes" : "steps"),
  s: () => switchView("summary"),
  m: () => goTo({ peak: true }),
  t: switchTheme,
  Escape: () => {
    clearSearch();
    select(null);
  },
};

function onKey(event) {
  const isCommand = (event.ctrlKey && !event.altKey) || event.metaKey; // Ctrl with Alt is AltGr, which types brackets
  if (isCommand || event.target === byId("search")) return;
  const direction = !event.altKey && directions[event.key];
  const onDiagram = direction && stage.view !== "summary" && !event.target.closest("aside");
  if (direction && event.target.matches(".block")) moveAmongBlocks(event.target, direction);
  else if (onDiagram && event.shiftKey) panBy(-80 * direction[0], -80 * direction[1]);
  else if (onDiagram) moveFocus(direction);
  else if (Object.hasOwn(shortcuts, event.key)) shortcuts[event.key]();
  else return;
  event.preventDefault();
}

function goToNeighbouringStep(offset) {
  const step = stepsInOrder[stage.selection?.step ? stepsInOrder.indexOf(stage.selection.step) + offset : 0];
  if (step) goTo({ step });
}

// Moves to the nearest card that way, preferring one straight ahead.
function moveFocus([dx, dy]) {
  const shown = [...stage.elements.keys()];
  const from = focusedCard();
  const selected = cardOf(stage.selection);
  let nearest = from ?? (selected ? shownAs(selected) : shown[0]);
  let least = Infinity;
  const anchor = ({ box, open }) => [box.centre, box.top + (open ? frameHeader : box.height) / 2];
  for (const card of from ? shown : []) {
    const [x, y] = anchor(card).map((coordinate, axis) => coordinate - anchor(from)[axis]);
    const ahead = x * dx + y * dy;
    const distance = ahead + (dx ? 8 * Math.abs(y) : Math.abs(x) / 2);
    if (ahead > 1 && distance < least) [nearest, least] = [card, distance];
  }
  if (!nearest) return;
  focusCard(nearest);
  bringIntoView(nearest.box);
}
