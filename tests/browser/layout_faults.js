// What is wrong with a page's layout: it scrolls sideways, a control is off its edge, or one thing lies over another.
() => {
  const SLACK = 3;
  const isShown = (element) => element.checkVisibility({ visibilityProperty: true }) && !element.closest(".unseen, .skip, option, textarea *, svg");
  const nameOf = (node) => (node.textContent.trim() || node.ariaLabel || node.name || node.nodeName).slice(0, 30);

  /** The part of a box that no ancestor has scrolled or cut away. */
  function seenPart({ left, top, right, bottom }, element) {
    for (let above = element.parentElement; above !== document.body; above = above.parentElement) {
      if (getComputedStyle(above).overflowY === "visible") continue;
      const edge = above.getBoundingClientRect();
      [top, bottom] = [Math.max(top, edge.top), Math.min(bottom, edge.bottom)];
    }
    return { left, top, right, bottom };
  }

  const things = [];
  for (const element of document.querySelectorAll("a, button, input, select, textarea, .badge")) {
    if (!isShown(element)) continue;
    for (const box of element.getClientRects()) things.push({ node: element, isControl: true, ...seenPart(box, element) });
  }
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode()); ) {
    if (!node.nodeValue.trim() || !isShown(node.parentElement) || node.parentElement.matches("textarea")) continue;
    const range = new Range();
    range.selectNode(node);
    for (const { left, right, top, bottom, height } of range.getClientRects()) {
      const letters = { left, right, top: top + height / 4, bottom: bottom - height / 4 };
      things.push({ node, ...seenPart(letters, node) });
    }
  }

  const faults = new Set();
  if (document.documentElement.scrollWidth > innerWidth) faults.add("the page scrolls sideways");
  const belongTogether = (a, b) => a.contains(b) || b.contains(a) || [...(a.labels ?? [])].some((label) => label.contains(b));
  things.forEach((a, place) => {
    if (a.isControl && (a.right > innerWidth + SLACK || a.left < -SLACK)) faults.add(`"${nameOf(a.node)}" is off the edge`);
    for (const b of things.slice(place + 1)) {
      const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
      const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
      if (across > SLACK && down > SLACK && !belongTogether(a.node, b.node)) faults.add(`"${nameOf(a.node)}" overlaps "${nameOf(b.node)}"`);
    }
  });
  return [...faults];
}
