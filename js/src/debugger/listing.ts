import { h } from "../dom";
import { union } from "../ranges";
import type { Lane, Send, Sources, State } from "./state";

/** As "0–3, 8". */
function runs(lanes: Lane[]): string {
  return union(lanes.map(({ lane }) => [lane, lane]))
    .map(([first, last]) => (first === last ? first : `${first}–${last}`))
    .join(", ");
}

/** The source, with a gutter for breakpoints, and on each line the lanes that are there. */
export function listing(sources: Sources, send: Send): { element: HTMLElement; show(state: State): void } {
  const names = Object.keys(sources);
  const chooser = h("select", { "aria-label": "File" }, ...names.map((name) => h("option", { value: name }, name)));
  const body = h("div.cdd-source", { tabindex: 0, role: "group", "aria-label": "Source" });
  let file = "";
  let place = "";
  let latest: State;

  const toggle = (line: number) => {
    const here = latest.breakpoints.filter((each) => each.file === file && each.line === line);
    send(here.length ? `delete ${here.map(({ number }) => number).join(" ")}` : `break ${file}:${line}`);
  };

  function open(name: string) {
    if (name === file || !sources[name]) return;
    file = (chooser as HTMLSelectElement).value = name;
    const rows = sources[name].map((tokens, at) =>
      h(
        "div.cdd-line",
        {},
        h(
          "button.cdd-gutter",
          { "aria-label": `Breakpoint on line ${at + 1}`, onclick: () => toggle(at + 1) },
          `${at + 1}`,
        ),
        h("span.cdd-code", {}, ...tokens.map(([kind, text]) => (kind ? h(`span.cdd-${kind}`, {}, text) : text))),
        h("span.cdd-lanes"),
      ),
    );
    body.replaceChildren(...rows);
  }

  function paint() {
    const { stop, breakpoints } = latest;
    const frame = stop?.frames[stop.level];
    for (const [at, row] of [...body.children].entries()) {
      const isHere = (each: { file: string; line: number }) => each.file === file && each.line === at + 1;
      const [gutter, , badges] = [...row.children] as [HTMLElement, HTMLElement, HTMLElement];
      const breakpoint = breakpoints.find(isHere);
      const lanes = stop?.lanes.filter(isHere) ?? [];
      row.setAttribute("aria-current", String(Boolean(frame && isHere(frame))));
      gutter.setAttribute("aria-pressed", String(Boolean(breakpoint)));
      gutter.title = breakpoint?.condition ? `if ${breakpoint.condition}` : "";
      badges.replaceChildren(
        ...[...new Set(lanes.map(({ state }) => state))].map((state) => {
          const alike = lanes.filter((each) => each.state === state);
          const thread = (stop?.thread ?? 0) - ((stop?.thread ?? 0) % 32) + (alike[0]?.lane ?? 0);
          const label = `${alike.length > 1 ? "lanes" : "lane"} ${runs(alike)}${state === "running" ? "" : ` ${state}`}`;
          return h("button.cdd-badge", { onclick: () => send(`cuda thread ${thread}`) }, label);
        }),
      );
    }
  }

  function reveal() {
    const row = body.querySelector<HTMLElement>("[aria-current=true]");
    if (
      row &&
      (row.offsetTop < body.scrollTop || row.offsetTop + row.offsetHeight > body.scrollTop + body.clientHeight)
    ) {
      body.scrollTop = row.offsetTop - body.clientHeight / 2;
    }
  }

  chooser.addEventListener("change", () => {
    open((chooser as HTMLSelectElement).value);
    paint();
  });
  // A widget is drawn before it is attached, and only then can it scroll.
  new ResizeObserver(reveal).observe(body);

  return {
    element: h("div.cdd-listing", {}, names.length > 1 && chooser, body),
    show(state) {
      latest = state;
      const frame = state.stop?.frames[state.stop.level];
      const hasMoved = place !== JSON.stringify(frame ?? null);
      place = JSON.stringify(frame ?? null);
      if (hasMoved) open(frame && sources[frame.file] ? frame.file : file || (names[0] ?? ""));
      paint();
      if (hasMoved) reveal();
    },
  };
}
