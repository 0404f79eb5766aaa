import { h, type Item, navigable, refill, repaint, reveal, section } from "../dom";
import { index, listed, whole } from "../format";
import type { Group, Ranges, Span } from "../payload";
import { blocksOf, intersection, members, threadsInBlock, volume, WARP } from "../ranges";
import { LEADING, type Panel, type Store } from "../store";

const FEW = 12; // so many cells fit in one row at a larger size

type Window = [first: number, last: number];

/** The grid, a cell for each block or run of blocks; and under it one block, a cell for each lane. */
export function gridMap(store: Store): Panel {
  const { grid, block: blockShape, blockNoun, looks } = store.report;
  const states = Object.keys(looks);
  const blockSize = volume(blockShape);
  const windows: Window[] = [[0, volume(grid) - 1]];
  // The most cells of the map. The style sheet sets them by the width.
  let [across, down] = [32, 8];

  const legend = navigable(h("span.cd-legend", { role: "group", "aria-label": "States" }), true);
  const gridCaption = h("div.cd-caption");
  const blocks = navigable(h("div.cd-cells.cd-blocks", { role: "group", "aria-label": "Grid" }), true);
  const blockCaption = h("div.cd-caption");
  const lanes = navigable(h("div.cd-cells.cd-lanes", { role: "group", "aria-label": "Lanes" }), true);
  lanes.style.setProperty("--columns", String(Math.min(WARP, blockSize)));
  blocks.toggleAttribute("data-few", volume(grid) <= FEW);
  lanes.toggleAttribute("data-few", blockSize <= FEW);
  const scroller = h("div.cd-scroll", {}, ...(volume(grid) > 1 ? [gridCaption, blocks] : []), blockCaption, lanes);

  const rank = (group: Group) =>
    [...LEADING, ...states].indexOf(LEADING.includes(group.role) ? group.role : group.state);
  const cellSize = ([first, last]: Window) =>
    2 ** Math.max(0, Math.ceil(Math.log2((last - first + 1) / (across * down))));

  function cell(key: string, name: string, groups: Group[], selected: boolean, onclick: () => void): Item {
    const [main, second] = [...new Set(groups.map((group) => group.state))];
    const described = groups.map((group) => {
      const place = store.places(group)[0];
      const role = group.role === "bystander" || group.role === group.state ? "" : ` (${group.role})`;
      return `${store.look(group.state).label}${place ? ` on ${store.placeName(place)}` : ""}${role}`;
    });
    const title = `${name}: ${[...new Set(described)].slice(0, 4).join("; ") || "not recorded"}`;
    const { colour, glyph } = store.look(main ?? "");
    const isHolder = groups.some((group) => group.role === "holder");
    const attributes = {
      class: "cd-cell",
      role: "button",
      title,
      "aria-label": title,
      "aria-pressed": String(selected),
      "data-key": key,
      "data-state": main ?? "none",
      "data-holder": String(isHolder),
      "data-outlined": String(groups[0]?.outlined ?? false),
      "data-mixed": String(second !== undefined),
      style: `--state:${colour};--second:${store.look(second ?? "").colour}`,
    };
    return { text: isHolder ? "H" : glyph, attributes, onclick };
  }

  /** The cells of the window that these threads fall in. */
  function cellsOf(spans: Span[], window: Window, each: number): Set<number> {
    const at = (block: number) => Math.floor((block - window[0]) / each);
    const pairs: Ranges = intersection(blocksOf(spans), [window]).map(([first, last]) => [at(first), at(last)]);
    return new Set(members(pairs));
  }

  function drawBlocks(shownBlock: number): void {
    const window = windows.at(-1) ?? [0, 0];
    const each = cellSize(window);
    const cells = Array.from({ length: Math.ceil((window[1] - window[0] + 1) / each) }, (): Group[] => []);
    const selected = new Set<number>();
    for (const group of [...store.moment.groups].sort((a, b) => rank(a) - rank(b))) {
      for (const at of cellsOf(group.spans, window, each)) cells[at]?.push(group);
      for (const at of cellsOf(store.selected(group) ?? [], window, each)) selected.add(at);
    }
    const trueToShape = windows.length === 1 && each === 1 && grid[1] > 1 && grid[0] > 1 && grid[0] <= across;
    const columns = trueToShape && cells.length / grid[0] <= 2 * down ? grid[0] : across;
    blocks.style.setProperty("--columns", String(Math.min(columns, cells.length)));

    const elements = cells.map((groups, at) => {
      const first = window[0] + at * each;
      const last = Math.min(first + each - 1, window[1]);
      const zoom = () => {
        // Enough of the neighbourhood to fill the map, so that a zoom never ends on a handful of cells.
        const span = Math.max(each, across * down);
        const start = window[0] + Math.floor((first - window[0]) / span) * span;
        windows.push([start, Math.min(start + span - 1, window[1])]);
        if (cellSize(windows.at(-1) ?? window) === 1) store.select(store.ofBlock(first));
        else draw();
      };
      const name = listed(blockNoun, [[first, last]], grid);
      const element = cell(
        `${first}`,
        name,
        groups,
        selected.has(at),
        each > 1 ? zoom : () => store.toggle(store.ofBlock(first)),
      );
      element.attributes["aria-current"] = String(first <= shownBlock && shownBlock <= last);
      return element;
    });
    repaint(blocks, elements);

    const zoomOut = () => {
      windows.pop();
      draw();
      blocks.querySelector<HTMLElement>("[tabindex='0']")?.focus();
    };
    gridCaption.replaceChildren(
      h("span", {}, listed(blockNoun, [window], grid)),
      h("span.cd-faint", {}, each > 1 ? `${whole(each)} a cell; pick one to zoom` : ""),
      windows.length > 1 ? h("button.cd-tag", { onclick: zoomOut }, "zoom out") : "",
    );
  }

  function drawLanes(block: number): void {
    const owners: (Group | undefined)[] = [];
    const selected = new Set<number>();
    for (const group of store.moment.groups) {
      for (const thread of members(threadsInBlock(group.spans, block))) owners[thread] = group;
      for (const thread of members(threadsInBlock(store.selected(group) ?? [], block))) selected.add(thread);
    }
    const { focus } = store;
    const elements: Item[] = [];
    for (let thread = 0; thread < blockSize; thread++) {
      const warp = thread / WARP;
      if (thread % WARP === 0) {
        const onclick = () => store.toggle(store.ofWarp(block, warp));
        const attributes = {
          class: "cd-warp",
          role: "button",
          "data-key": `warp ${warp}`,
          "aria-label": `warp ${warp}`,
        };
        elements.push({ text: String(warp), attributes, onclick });
      }
      const owner = owners[thread];
      const onclick = () => store.toggle(store.ofThread(block, thread));
      const name = `thread ${index(thread, blockShape)}`;
      const element = cell(`${thread}`, name, owner ? [owner] : [], selected.has(thread), onclick);
      element.attributes["aria-current"] = String(focus?.block === block && focus.thread === thread);
      elements.push(element);
    }
    repaint(lanes, elements);
    blockCaption.replaceChildren(
      h("span", {}, store.blockName(block)),
      h("span.cd-faint.cd-wide", {}, "a row is a warp"),
    );
  }

  /** The selected block; or else the first that has selected threads, or the thread in focus. */
  function blockInView(): number {
    const { groups } = store.moment;
    const spans = groups.map((group) => store.selected(group)).find((spans) => spans?.length);
    return store.selection?.block ?? blocksOf(spans ?? [])[0]?.[0] ?? store.report.focus?.[0] ?? 0;
  }

  function draw(): void {
    const present = states.filter((state) => store.moment.groups.some((group) => group.state === state));
    const entry = (state: string) =>
      h(
        "span.cd-legend-entry",
        { role: "button", "data-key": state, onclick: () => store.toggle(store.ofState(state)) },
        store.swatch(state),
        store.look(state).label,
      );
    const outlined = store.moment.groups.find((group) => group.outlined);
    const swatch = outlined && store.swatch(outlined.state);
    swatch?.setAttribute("data-outlined", "true");
    const holder =
      store.moment.groups.some((group) => group.role === "holder") &&
      h(
        "span.cd-legend-entry",
        { role: "button", "data-key": "holder", onclick: () => store.toggle(store.ofRole("holder")) },
        h("span.cd-swatch", { "data-holder": true, "aria-hidden": true }, "H"),
        "holder",
      );
    refill(legend, ...present.map(entry), holder, swatch && h("span", {}, swatch, "behind the root"));
    scroller.toggleAttribute(
      "data-selecting",
      store.moment.groups.some((group) => store.selected(group)),
    );
    const block = blockInView();
    drawBlocks(block);
    drawLanes(block);
  }

  new ResizeObserver(() => {
    const style = getComputedStyle(blocks);
    const [columns = 0, rows = 0] = ["--across", "--down"].map((name) => Number(style.getPropertyValue(name)));
    if (!columns || columns === across) return;
    [across, down] = [columns, rows];
    windows.splice(1);
    requestAnimationFrame(draw); // drawing here would resize what is being observed
  }).observe(scroller);

  return {
    element: section("map", "Grid", [legend], scroller),
    update(change) {
      const block = blockInView();
      const outside = ([first, last]: Window) => block < first || block > last;
      while (change === "selection" && store.selection && windows.length > 1 && windows.some(outside)) windows.pop();
      draw();
      if (change === "start") reveal(scroller, lanes.querySelector("[aria-current=true]"));
      if (change === "selection" && store.selection?.thread !== undefined) {
        reveal(scroller, lanes.querySelector("[aria-pressed=true]"));
      }
    },
  };
}
