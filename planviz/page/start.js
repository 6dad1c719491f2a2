// Starts the page, once every other script has been read.

function start() {
  gatherSets();
  showTotals();
  drawCharts();
  drawSummary();
  listen();
  followAddress();
}

function showTotals() {
  byId("device").textContent = data.plan.device;
  fill(byId("totals"), figureItems([
    profile && ["one run", timeText(profile.elapsedNs)],
    [steps.length === 1 ? "step" : "steps", numberText(steps.length)],
    [nodes.size === 1 ? "node" : "nodes", numberText(nodes.size)],
    ["moved", bytesText(sum(steps, (step) => (step.inner.length > 0 ? 0 : step.bytes * Math.abs(step.runs))))],
    ["temporaries", bytesText(data.plan.arenaBytes)],
  ]));
  const present = new Set(steps.map((step) => step.work));
  fill(byId("legend"), Object.entries(workNames).map(([work, name]) => present.has(work) && html(`li.${work}`, {}, name)));
  byId("show-nodes").disabled = !data.nodes;
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  writeAddress();
}

function listen() {
  const buttons = {
    "show-summary": () => switchView("summary"),
    "show-steps": () => switchView("steps"),
    "show-nodes": () => switchView("nodes"),
    "zoom-in": () => zoomBy(zoomFactor),
    "zoom-out": () => zoomBy(1 / zoomFactor),
    fold: foldAll,
    unfold: unfoldAll,
    fit,
    theme: switchTheme,
  };
  for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
  byId("search").addEventListener("input", onSearchInput);
  byId("search").addEventListener("keydown", onSearchKey);
  document.addEventListener("keydown", onKey);
  window.addEventListener("hashchange", followAddress);
  listenToPointers();

  const viewport = byId("viewport");
  viewport.addEventListener("click", (event) => {
    const byPointer = event.detail > 0;
    if (byPointer && viewport.dataset.dragged) return;
    const card = cardAt(event.target);
    if (card) activate(card);
    else select(null);
  });
  viewport.addEventListener("keyup", (event) => {
    if (event.key === "Tab" && focusedCard()) bringIntoView(focusedCard().box);
  });
}
