import { findInCell } from "../cell-editor";
import { h, navigable, refill, reveal, section } from "../dom";
import { plural, whole } from "../format";
import type { Group, Listing, Place } from "../payload";
import { members } from "../ranges";
import type { Panel, Store } from "../store";
import { folds } from "./source-folds";

/** The source, with the threads on each line counted in its margin. */
export function sourcePanel(store: Store): Panel {
  const { sources, cause, deeds, findings, verdict } = store.report;
  const root = cause?.places[0];
  const tabs = h("span.cd-tabs");
  const body = navigable(h("div.cd-scroll", { role: "group", "aria-label": "Source lines that have threads" }));
  const toCell = h("button.cd-tag.cd-right", { onclick: () => findLine(lineInView)?.(true) });
  const note = h("span.cd-faint.cd-cell-note");
  const remarks: [Place, string][] = [
    ...deeds,
    ...findings.flatMap(({ title, places }) => places.map((place): [Place, string] => [place, title.toLowerCase()])),
  ];
  let lineInView = 1;
  let shown: Listing | undefined;
  // Long files are built once; an update touches only the lines that have threads.
  let rows = new Map<number, HTMLElement>();
  let marked: HTMLElement[] = [];
  const unfolders = new WeakMap<HTMLElement, () => void>();

  const findLine = (line: number) => shown && findInCell(body, shown, line);
  const linesOf = (places: Place[]) => places.filter(([file]) => file === shown?.name).map(([, line]) => line);

  /** The cell's cursor follows every click, but only one on the number leaves the inspector for it. */
  function pick(row: HTMLElement, place: Place, { target }: Event): void {
    if (row.dataset.key) store.toggle(store.ofPlace(place));
    offerCell(place[1]);
    findLine(place[1])?.((target as Element).matches(".cd-number"));
  }

  function offerCell(line: number): void {
    lineInView = line;
    const isThere = findLine(line) !== undefined;
    toCell.hidden = !isThere;
    toCell.textContent = `go to line ${line} in the cell`;
    body.toggleAttribute("data-linked", isThere);
    note.textContent = shown?.isCell || isThere ? "line 1 is the one below %%cuda" : "";
  }

  function open(listing: Listing): void {
    shown = listing;
    rows = new Map();
    const lines = h("div.cd-lines");
    for (const [number, tokens] of listing.lines) {
      if (rows.size && !rows.has(number - 1))
        lines.append(h("div.cd-gap", {}, h("span"), h("span.cd-number", {}, "⋮")));
      const code = tokens.map(([kind, text]) => (kind ? h(`span.cd-${kind}`, {}, text) : text));
      const indent = Math.min(24, /^ */.exec(tokens[0]?.[1] ?? "")?.[0].length ?? 0);
      const row = h(
        "div.cd-line",
        { "data-line": number, onclick: (event) => pick(row, [listing.name, number], event) },
        h("span.cd-margin"),
        h("span.cd-number", {}, String(number)),
        h("span.cd-code", { style: `--indent:${indent}` }, ...code, h("span.cd-role")),
      );
      rows.set(number, row);
      lines.append(row);
    }
    foldQuietLines(listing);
    body.replaceChildren(lines);
    const tab = (source: Listing) =>
      h("button.cd-tab", { "aria-pressed": String(source === shown), onclick: () => show(source) }, source.name);
    const hadFocus = tabs.matches(":focus-within");
    refill(tabs, ...(sources.length > 1 ? sources.map(tab) : [h("span.cd-faint", {}, listing.name)]));
    if (hadFocus) tabs.querySelector<HTMLElement>("[aria-pressed=true]")?.focus();
  }

  function foldQuietLines({ lines }: Listing): void {
    const groups = store.report.moments.flatMap((moment) => moment.groups);
    const places = [
      ...(cause?.places ?? []),
      ...remarks.map(([place]) => place),
      ...groups.flatMap((group) => store.places(group)),
    ];
    for (const fold of folds(lines, linesOf(places))) {
      const inside = [...members([fold])].flatMap((number) => rows.get(number) ?? []);
      for (const row of inside) row.hidden = true;
      const button = h("button.cd-faint", {}, `show ${plural(inside.length, "line")}`);
      const onclick = () => {
        for (const row of inside) row.hidden = !row.hidden;
        button.textContent = `${inside[0]?.hidden ? "show" : "hide"} ${plural(inside.length, "line")}`;
      };
      for (const row of inside) unfolders.set(row, onclick);
      inside[0]?.before(h("div.cd-gap", { onclick }, h("span"), h("span.cd-number", {}, "⋮"), h("span", {}, button)));
    }
  }

  function show(listing: Listing): void {
    open(listing);
    mark();
    reveal(body, marked[0]);
    offerCell(Number(marked[0]?.dataset.line ?? 1));
  }

  function mark(): void {
    const own = new Map<number, Group[]>();
    const selected = new Set(linesOf(store.selectedPlaces()));
    const callers = new Map<number, number>();
    for (const group of store.moment.groups) {
      for (const [depth, [file, line]] of store.places(group).entries()) {
        if (file !== shown?.name) continue;
        if (depth === 0) own.set(line, [...(own.get(line) ?? []), group]);
        else if (store.look(group.state).live) callers.set(line, (callers.get(line) ?? 0) + group.count);
      }
    }
    const blamed = linesOf(cause?.places ?? []);

    const previous = marked;
    marked = [];
    for (const line of new Set([
      ...blamed,
      ...linesOf(remarks.map(([place]) => place)),
      ...own.keys(),
      ...callers.keys(),
      ...selected,
    ])) {
      const row = rows.get(line);
      if (!row) continue;
      if (row.hidden) unfolders.get(row)?.();
      const groups = own.get(line) ?? [];
      const isRoot = root?.[0] === shown?.name && root?.[1] === line;
      row.firstElementChild?.replaceChildren(...counts(groups, callers.get(line)));
      row.querySelector(".cd-role")?.replaceChildren(remark(line, groups, isRoot));
      row.style.setProperty("--state", groups[0] ? store.look(groups[0].state).colour : "#888");
      row.dataset.key = String(line);
      row.toggleAttribute("data-root", isRoot);
      row.toggleAttribute("data-remark", linesOf(remarks.map(([place]) => place)).includes(line));
      row.setAttribute("aria-current", String(groups.some((group) => store.hasFocus(group.spans))));
      row.setAttribute("role", "button");
      row.setAttribute("aria-pressed", String(selected.has(line)));
      marked.push(row);
    }
    for (const row of previous.filter((row) => !marked.includes(row))) {
      for (const name of ["data-key", "data-root", "role", "aria-current", "aria-pressed", "tabindex"])
        row.removeAttribute(name);
      row.firstElementChild?.replaceChildren();
      row.querySelector(".cd-role")?.replaceChildren();
    }
    const stop = marked.find((row) => row.matches(":focus")) ?? marked[0];
    for (const row of marked) row.tabIndex = row === stop ? 0 : -1;
  }

  function remark(line: number, groups: Group[], isRoot: boolean): string {
    const told = [
      isRoot && (verdict === "fault" ? "◀ faulted" : "◀ root"),
      !isRoot && groups.length > 0 && groups.every(({ role }) => role === "victim") && "waits behind the root",
      groups.some(({ role }) => role === "holder") && "the holder is here",
      ...remarks.map(([place, text]) => linesOf([place])[0] === line && text),
    ];
    const isCited = linesOf(cause?.places ?? []).includes(line);
    return [...new Set(told.filter(Boolean))].join("; ") || (isCited ? "see the cause" : "");
  }

  function counts(groups: Group[], callers: number | undefined): HTMLElement[] {
    const totals = new Map<string, number>();
    for (const { state, count } of groups) totals.set(state, (totals.get(state) ?? 0) + count);
    if (!totals.size && callers) {
      const title = `${plural(callers, "thread")} inside this call`;
      return [
        h("span.cd-count.cd-faint", { title, role: "img", "aria-label": title }, whole(callers), h("i", {}, "↳")),
      ];
    }
    return [...totals].map(([state, count]) => {
      const title = `${whole(count)} ${store.look(state).label}`;
      return h("span.cd-count", { title, role: "img", "aria-label": title }, whole(count), store.swatch(state));
    });
  }

  return {
    element: section("source", "Source", [tabs, note, toCell], body),
    update(change) {
      const focused = store.moment.groups.filter((group) => store.hasFocus(group.spans));
      const opening = root ?? focused.flatMap((group) => store.places(group))[0] ?? remarks[0]?.[0];
      const wanted = change === "start" ? opening : store.selectedPlaces()[0];
      const listing = sources.find(({ name }) => name === wanted?.[0]) ?? shown ?? sources[0];
      if (listing && listing !== shown && change !== "moment") open(listing);
      mark();
      if (change === "moment") return;
      if (wanted && !body.matches(":focus-within")) reveal(body, rows.get(wanted[1]));
      offerCell(wanted?.[1] ?? lineInView);
    },
  };
}
