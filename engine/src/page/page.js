// Sorts a page's tables, and pans and zooms its call graphs. Names are only ever read as text.

/** @param {HTMLTableElement} table */
function sortable(table) {
  const headings = [...table.querySelectorAll("th")];
  headings.forEach((heading, index) => {
    const isNumeric = heading.classList.contains("number");
    const sort = () => {
      const before = heading.getAttribute("aria-sort");
      const descends = before ? before === "ascending" : isNumeric;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
      const rows = [...table.tBodies[0].rows].map((row) => {
        const cell = row.cells[index];
        return { row, isNull: cell.classList.contains("null"), text: cell.textContent ?? "", value: Number(cell.dataset.value) };
      });
      rows.sort((a, b) => {
        const order = isNumeric ? a.value - b.value : a.text.localeCompare(b.text);
        return Number(a.isNull) - Number(b.isNull) || (descends ? -order : order) || 0;
      });
      table.tBodies[0].append(...rows.map(({ row }) => row));
    };
    heading.tabIndex = 0;
    heading.addEventListener("click", sort);
    heading.addEventListener("keydown", (event) => event.key === "Enter" && sort());
  });
}

/** @param {SVGSVGElement} svg */
function callGraph(svg) {
  const whole = { x: 0, y: 0, width: Number(svg.getAttribute("width")), height: Number(svg.getAttribute("height")) };
  let view = whole;
  /** @param {typeof whole} next */
  const show = (next) => {
    view = next;
    svg.setAttribute("viewBox", `${view.x} ${view.y} ${view.width} ${view.height}`);
  };
  /** @param {MouseEvent} event */
  const placeOf = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM()?.inverse());
  /** @param {number} factor */
  const zoom = (factor, { x, y } = { x: view.x + view.width / 2, y: view.y + view.height / 2 }) => {
    const scale = Math.min(Math.max(view.width / factor, 150), whole.width * 2) / view.width;
    show({ x: x - (x - view.x) * scale, y: y - (y - view.y) * scale, width: view.width * scale, height: view.height * scale });
  };
  show(whole);

  svg.tabIndex = 0;
  // Until it is clicked the wheel scrolls the page.
  svg.addEventListener("wheel", (event) => {
    if (document.activeElement !== svg && !event.ctrlKey) return;
    event.preventDefault();
    zoom(event.deltaY < 0 ? 1.25 : 0.8, placeOf(event));
  }, { passive: false });
  let held = new DOMPoint();
  svg.addEventListener("pointerdown", (event) => {
    held = placeOf(event);
    svg.setPointerCapture(event.pointerId);
  });
  svg.addEventListener("pointermove", (event) => {
    if (!svg.hasPointerCapture(event.pointerId)) return;
    const now = placeOf(event);
    show({ ...view, x: view.x + held.x - now.x, y: view.y + held.y - now.y });
  });
  const actions = [() => zoom(1.5), () => zoom(1 / 1.5), () => show(whole)];
  svg.parentElement?.querySelectorAll("button").forEach((button, index) => button.addEventListener("click", actions[index]));

  // Pointing at a function leaves only its calls, callers and callees.
  const parts = /** @type {SVGElement[]} */ ([...svg.querySelectorAll("[data-function], [data-from]")]);
  for (const box of parts.filter((part) => part.dataset.function)) {
    const id = box.dataset.function;
    const calls = parts.filter((part) => part.dataset.from === id || part.dataset.to === id);
    const near = new Set([id, ...calls.flatMap((call) => [call.dataset.from, call.dataset.to])]);
    box.addEventListener("mouseenter", () => {
      parts.forEach((part) => part.classList.toggle("dimmed", !calls.includes(part) && !near.has(part.dataset.function)));
    });
    box.addEventListener("mouseleave", () => parts.forEach((part) => part.classList.remove("dimmed")));
  }
}

document.querySelectorAll("table").forEach((table) => table.classList.contains("sortable") && sortable(table));
for (const svg of document.querySelectorAll("svg")) {
  if (svg.matches(".flames > svg")) flameGraph(svg);
  if (svg.matches(".graph > svg")) callGraph(svg);
}
