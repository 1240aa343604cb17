(() => {
  const root = document.currentScript.previousElementSibling;
  const graphs = JSON.parse(root.dataset.graphs);
  const detail = root.querySelector(".graph-detail");
  const slider = root.querySelector("input");
  const drawn = [...root.querySelectorAll(".edge")].map((element) => {
    const graph = graphs[element.closest("figure").dataset.graph];
    return { element, graph, edge: graph.edges[element.dataset.edge] };
  });

  const figure = (value, digits = 2) => (value === undefined ? "n/a" : value.toFixed(digits));
  const percent = (share) => (share === undefined ? "n/a" : `${Math.round(100 * share)}%`);
  const pValue = (p) => (p < 0.001 ? "< 0.001" : figure(p, 3));
  const samePair = (a, b) =>
    (a.source === b.source && a.target === b.target) ||
    (a.source === b.target && a.target === b.source);
  const chance = (p) => (p > 0.999 ? "> 0.999" : pValue(p));
  const sign = (edge) => (!edge.directed ? "—" : edge.two_way ? "↔" : "→");
  const name = (edge) => `${edge.source} ${sign(edge)} ${edge.target}`;

  // Names only ever become text nodes.
  function add(parent, tag, text = "", attributes = {}) {
    const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
    const element = parent.appendChild(document.createElementNS(space, tag));
    element.textContent = text;
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    return element;
  }

  function addRows(parent, rows) {
    const table = add(parent, "table");
    for (const cells of rows) {
      const row = add(table, "tr");
      for (const cell of cells) add(row, "td", cell);
    }
  }

  function plotSubjects(graph, edge) {
    const low = Math.min(0, ...edge.values), high = Math.max(0, ...edge.values);
    const place = (value) => 20 + (260 * (value - low)) / (high - low || 1);
    const svg = add(detail, "svg", "", { viewBox: "0 0 300 92", "font-size": 11, "text-anchor": "middle" });
    add(svg, "path", "", { d: `M20,58H280M${place(0)},6V62`, stroke: "#8894a4" });
    add(svg, "path", "", { d: `M${place(edge.coefficient_mean)},6V58`, stroke: "#d55e00", "stroke-width": 2 });
    for (const tick of [low, high]) add(svg, "text", figure(tick), { x: place(tick), y: 73 });
    add(svg, "text", "each subject's coefficient, and their mean", { x: 150, y: 87 });
    edge.values.forEach((value, index) => {
      const at = { cx: place(value), cy: 14 + 36 * ((index * 0.618) % 1), r: 3.5 };
      const dot = add(svg, "circle", "", { ...at, fill: "#1c2430", "fill-opacity": 0.65 });
      add(dot, "title", `${graph.participants[index]}: ${figure(value)}`);
    });
  }

  function show(graph, edge) {
    for (const other of drawn) other.element.classList.toggle("chosen", samePair(other.edge, edge));
    detail.replaceChildren();
    add(detail, "h4", name(edge));
    add(detail, "p", `${edge.directed ? "Arrow" : "Undirected"}: ${edge.reason}.`);
    plotSubjects(graph, edge);
    const rows = [
      [sign(edge) === "→" ? "Coefficient (SD)" : "Partial correlation (SD)", `${figure(edge.coefficient_mean)} (${figure(edge.coefficient_sd)})`],
      ["95% interval", `${figure(edge.coefficient_low)} to ${figure(edge.coefficient_high)}`],
      [`Probability of ${edge.source} → ${edge.target} alone`, chance(edge.p_forward)],
      ["of the reverse alone", chance(edge.p_backward)],
      ["of both ways", chance(edge.p_both)],
      ["of no direct edge", chance(edge.p_no_edge)],
      ["Resamples with the edge", percent(edge.stability)],
      ["with that arrow / its reverse", `${percent(edge.stability_arrow)} / ${percent(edge.stability_reversed)}`],
    ];
    if (edge.difference !== undefined)
      rows.push([`Minus ${graph.versus} (p, Holm)`, `${figure(edge.difference)} (${pValue(edge.p_difference_holm)})`]);
    for (const rival of graphs.length > 1 ? graphs : []) {
      const same = rival.edges.find((other) => samePair(other, edge));
      rows.push([rival.method, same ? name(same) : "no edge"]);
    }
    addRows(detail, rows);
    const list = add(detail, "details");
    add(list, "summary", "Each subject");
    addRows(list, edge.values.map((value, index) => [graph.participants[index], figure(value)]));
  }

  function filter() {
    const least = slider ? slider.value / 100 : 0;
    const passes = (edge) => (edge.stability ?? 1) >= least - 1e-9;
    if (slider) root.querySelector("output").textContent = percent(least);
    for (const { element, edge } of drawn) element.style.display = passes(edge) ? "" : "none";
    root.querySelectorAll(".graph-count").forEach((count, index) => {
      const { edges } = graphs[index];
      count.textContent = `${edges.filter(passes).length} of ${edges.length} edges shown`;
    });
  }

  for (const { element, graph, edge } of drawn) {
    element.setAttribute("tabindex", 0);
    element.setAttribute("role", "button");
    element.addEventListener("click", () => show(graph, edge));
    element.addEventListener("keydown", (event) => event.key === "Enter" && show(graph, edge));
  }
  slider?.addEventListener("input", filter);
  filter();
})();
