// Zoom and search for a flame graph. Names are only ever read and written as text.
"use strict";

/** @param {SVGSVGElement} svg A file's root, or one of a page's pictures. */
// eslint-disable-next-line no-unused-vars
function flameGraph(svg) {
  /** @param {string} name */
  const element = (name) => /** @type {SVGElement} */ (svg.querySelector(`.${name}`));
  const search = /** @type {HTMLInputElement} */ (svg.querySelector(".search"));
  const isAlone = !svg.parentElement;
  const character = Number(element("frames").dataset.character);
  const margin = Number(element("frames").dataset.margin);

  const frames = [...element("frames").querySelectorAll("g")].map((group) => {
    const [title, rect, text] = group.children;
    const [name, figures] = String(title.textContent).split("\n");
    const [start, weight, depth] = ["start", "weight", "depth"].map((key) => Number(group.dataset[key]));
    return { group, rect, text, name, figures, start, weight, depth };
  });
  const root = frames[0];
  let focus = root;

  /**
   * Drops template arguments and parameters first, and then the middle.
   * @param {string} name
   * @param {number} room
   */
  function shorten(name, room) {
    if (room < 3) return "";
    let short = name;
    // The marks stand for brackets that are done with, so that those around them come next.
    const steps = /** @type {const} */ ([[/(?<=[\w›])<[^<>]*>/g, "‹…›"], [/(?<=[\w›])\([^()]+\)/g, "⦅…⦆"]]);
    for (const [innermost, mark] of steps) {
      for (let before = ""; short.length > room && short !== before; ) {
        before = short;
        short = short.replace(innermost, mark);
      }
    }
    short = short.replaceAll("‹…›", "<…>").replaceAll("⦅…⦆", "(…)");
    if (short.length <= room) return short;
    const head = room < 12 ? room - 1 : Math.floor(((room - 1) * 2) / 5);
    return `${short.slice(0, head)}…${short.slice(short.length - (room - 1 - head))}`;
  }

  function layOut() {
    const width = svg.getBoundingClientRect().width;
    // A notebook may run this before it has given its output any room.
    if (width <= 2 * margin) return;
    const scale = (width - 2 * margin) / (focus.weight || 1);
    for (const frame of frames) {
      const left = Math.max(frame.start - focus.start, 0);
      const right = Math.min(frame.start + frame.weight - focus.start, focus.weight);
      frame.group.style.display = right > left ? "" : "none";
      if (right <= left) continue;
      frame.group.classList.toggle("caller", frame.depth < focus.depth);
      frame.rect.setAttribute("x", String(margin + left * scale));
      frame.rect.setAttribute("width", String((right - left) * scale));
      frame.text.setAttribute("x", String(margin + left * scale + 2));
      frame.text.textContent = shorten(frame.name, Math.floor(((right - left) * scale - 4) / character));
    }
    element("search-box").setAttribute("x", String(width - margin - 220));
    element("matched").setAttribute("x", String(width - margin));
    element("reset").setAttribute("x", String(width - margin - 232));
    element("reset").setAttribute("display", focus === root ? "none" : "inline");
  }

  /** @param {typeof root} frame */
  function zoom(frame) {
    focus = frame;
    layOut();
  }

  /** @returns {(name: string) => boolean} */
  function matcher() {
    try {
      const pattern = new RegExp(search.value);
      return (name) => pattern.test(name);
    } catch {
      // What is no regular expression, such as `operator(`, is meant as it is written.
      return (name) => name.includes(search.value);
    }
  }

  function highlight() {
    const matches = matcher();
    let [weight, coveredTo] = [0, 0];
    for (const frame of frames) {
      const isMatch = search.value !== "" && frame !== root && matches(frame.name);
      frame.group.classList.toggle("match", isMatch);
      // Callers come before their callees, so a match inside another counts once.
      if (isMatch && frame.start >= coveredTo) {
        weight += frame.weight;
        coveredTo = frame.start + frame.weight;
      }
    }
    element("frames").classList.toggle("searching", search.value !== "");
    const share = ((100 * weight) / (root.weight || 1)).toFixed(2);
    element("matched").textContent = search.value === "" ? "" : `Matched: ${share}%`;
  }

  const hint = "Click a frame to zoom. Press / to search, and Esc to start over.";
  for (const frame of frames) {
    frame.group.addEventListener("click", () => zoom(frame));
    frame.group.addEventListener("mouseenter", () => {
      element("details").textContent = `${frame.figures}: ${frame.name}`;
    });
  }
  element("frames").addEventListener("mouseleave", () => {
    element("details").textContent = hint;
  });
  element("reset").addEventListener("click", () => zoom(root));
  search.addEventListener("input", highlight);
  addEventListener("keydown", (event) => {
    if (!isAlone && !svg.matches(":hover, :focus-within")) return;
    if (event.key === "Escape") {
      search.value = "";
      highlight();
      zoom(root);
    } else if ((event.key === "/" && event.target !== search) || (event.key === "f" && event.ctrlKey)) {
      event.preventDefault();
      search.focus();
    }
  });
  svg.setAttribute("width", "100%");
  element("search-box").removeAttribute("display");
  element("details").textContent = hint;
  search.value = new URLSearchParams(location.search).get("s") ?? "";
  highlight();
  layOut();

  // The root is at the foot, and the heading stays in view.
  const scroller = svg.parentElement ?? window;
  scroller.addEventListener("scroll", () => {
    element("header").setAttribute("transform", `translate(0 ${svg.parentElement?.scrollTop ?? scrollY})`);
  });
  let wasShown = false;
  new ResizeObserver(() => {
    layOut();
    if (!wasShown) scroller.scrollTo(0, Number(svg.getAttribute("height")));
    wasShown = svg.getBoundingClientRect().width > 0;
  }).observe(svg.parentElement ?? svg);
}
