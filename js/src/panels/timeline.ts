import { h, navigable, refill, section } from "../dom";
import { plural, rough, seconds, whole } from "../format";
import type { Group, Track } from "../payload";
import type { Panel, Store } from "../store";

const STEPS = 1000;

/** A band for each place: its height follows the number of threads there, and its line their speed. */
export function timelinePanel(store: Store): Panel {
  const { moments, tracks, stall, blockNoun } = store.report;
  const end = moments.at(-1)?.time ?? 0;
  const fraction = (time: number) => Math.min(1, time / end);
  // A sample stands for the time since the one before it.
  const edges = [0, ...moments.map(({ time }) => 100 * fraction(time))];
  const momentAt = (position: number) => {
    const found = moments.findIndex(({ time }) => fraction(time) >= position - 0.5 / STEPS);
    return found < 0 || position >= 1 ? moments.length - 1 : found;
  };

  function band(track: Track): HTMLElement {
    const peak = Math.max(...track.points.map((point) => point?.count ?? 0));
    const runs: { state: string; height: number; from: number; to: number }[] = [];
    for (const [at, point] of track.points.entries()) {
      if (!point) continue;
      const height = Math.max(15, Math.round((100 * point.count) / peak));
      const last = runs.at(-1);
      if (last?.to === at && last.state === point.state && last.height === height) last.to++;
      else runs.push({ state: point.state, height, from: at, to: at + 1 });
    }
    const pieces = runs.map(({ state, height, from, to }) => {
      const [left = 0, right = 0] = [edges[from], edges[to]];
      const style = `left:${left}%;width:${right - left}%;height:${height}%;--state:${store.look(state).colour}`;
      return h("span.cd-run", { style, "data-state": state, title: store.look(state).label });
    });
    return h("div.cd-band", {}, ...pieces, speedLine(track));
  }

  function speedLine({ points }: Track): SVGElement | null {
    const peak = Math.max(...points.map((point) => point?.rate ?? 0));
    if (!peak) return null;
    const steps = points.map((point, at) => {
      if (point?.rate == null) return "";
      const y = 92 - (70 * point.rate) / peak;
      return `${points[at - 1]?.rate == null ? "M" : "L"}${edges[at]},${y}H${edges[at + 1]}`;
    });
    const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    const path = svg.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "path"));
    svg.setAttribute("viewBox", "0 0 100 100");
    svg.setAttribute("preserveAspectRatio", "none");
    path.setAttribute("d", steps.join(""));
    return svg;
  }

  const cursor = h("span.cd-cursor");
  const stallMark =
    stall &&
    h(
      "span.cd-stall",
      { style: `left:${100 * fraction(stall.time)}%`, "data-late": fraction(stall.time) > 0.6 },
      h("span", {}, stall.label),
    );
  const follow = (event: Event) => {
    const { buttons, clientX, pointerId } = event as PointerEvent;
    if (buttons !== 1) return;
    plot.setPointerCapture(pointerId);
    const { left, width } = plot.getBoundingClientRect();
    store.scrub(momentAt((clientX - left) / width));
  };
  const plot = h(
    "div.cd-plot",
    { onpointerdown: follow, onpointermove: follow },
    ...tracks.map(band),
    stallMark,
    cursor,
  );
  const labels = navigable(h("div.cd-track-labels", { role: "group", "aria-label": "Places" }));
  const values = h("div.cd-track-values");
  const summary = h("span.cd-faint");
  const slider = h("input", {
    type: "range",
    max: STEPS,
    "aria-label": "Time",
    oninput: () => store.scrub(momentAt(slider.valueAsNumber / STEPS)),
    onchange: () => placeSlider(),
    onkeydown: (event) => {
      const steps: Record<string, number> = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };
      const step = steps[(event as KeyboardEvent).key];
      if (!step) return;
      event.preventDefault();
      store.scrub(store.momentIndex + step);
    },
  }) as HTMLInputElement;
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((part) => h("span", {}, part ? seconds(end * part) : "0"));
  const axis = h("div.cd-axis", {}, slider, h("div.cd-ticks.cd-faint", { "aria-hidden": true }, ...ticks));
  const hasSpeeds = tracks.some(({ points }) => points.some((point) => point?.rate));
  const key = h("span.cd-faint.cd-right", {}, `height: threads${hasSpeeds ? "; line: passes a second" : ""}`);

  function placeSlider(): void {
    slider.value = String(Math.round(STEPS * fraction(store.moment.time)));
  }

  function value({ points }: Track): HTMLElement {
    const point = points[store.momentIndex];
    if (!point) return h("div.cd-faint", {}, "none");
    const rate = !!point.rate && h("span.cd-faint", {}, `, ${rough(point.rate)}/s`);
    return h("div", { title: point.label }, store.swatch(point.state), point.label, rate);
  }

  function label(track: Track, at: number): HTMLElement {
    const groups = (group: Group) => group.track === at;
    const selected = store.moment.groups.some((group) => groups(group) && store.selected(group));
    const isFocus = store.moment.groups.some((group) => groups(group) && store.hasFocus(group.spans));
    const onclick = () =>
      store.toggle({ label: track.label, key: `track ${at}`, groups, places: track.place ? [track.place] : undefined });
    const attributes = {
      role: "button",
      "data-key": track.place ? track.label : `track ${at}`,
      "aria-pressed": String(selected),
      onclick,
    };
    return h(
      "div",
      { ...attributes, "aria-current": isFocus },
      ...track.roles.map((role) => store.roleTag(role)),
      track.label,
    );
  }

  return {
    element: section("timeline", "Timeline", [summary, key], h("div.cd-tracks", {}, labels, plot, values, axis)),
    update() {
      const { time, blocks, groups } = store.moment;
      const counts = `: ${plural(blocks[0], blockNoun)} done, ${whole(blocks[1])} running, ${whole(blocks[2])} not started`;
      summary.textContent = `at ${seconds(time)}${groups.every(({ state }) => state === "unknown") ? "" : counts}`;
      slider.setAttribute("aria-valuetext", seconds(time));
      if (!slider.matches(":active")) placeSlider();
      cursor.style.left = `${100 * fraction(time)}%`;
      refill(labels, ...tracks.map(label));
      values.replaceChildren(...tracks.map(value));
    },
  };
}
