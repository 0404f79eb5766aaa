import { h } from "./dom";
import { index } from "./format";
import type { Group, Look, Moment, Payload, Place, Role, Span } from "./payload";
import { EVERY, lanesOf, only, overlap } from "./ranges";

/** Some threads, picked in one panel and shown in all. Every condition that is given must hold. */
export interface Selection {
  label: string;
  /** Set by the panel that made it, so that a second click there takes it back. */
  key: string;
  groups?: (group: Group) => boolean;
  spans?: Span[];
  /** Lines to show as selected, in place of those of its threads. */
  places?: Place[];
  block?: number;
  thread?: number;
}

export type Change = "start" | "selection" | "moment";

export interface Panel {
  element: HTMLElement;
  update(change: Change): void;
}

/** The roles that a cause is about, the most telling first. */
export const LEADING: Role[] = ["faulted", "root", "holder"];

const NO_MOMENT: Moment = { time: 0, blocks: [0, 0, 0], groups: [] };
const NO_LOOK: Look = { label: "not recorded", glyph: "", colour: "#888", live: false };

/** What the panels share: the report, the moment in view and the selection. */
export class Store {
  selection: Selection | null = null;
  momentIndex: number;
  panels: Panel[] = [];
  private selectedSpans = new Map<Group, Span[] | null>();

  constructor(readonly report: Payload) {
    this.momentIndex = report.moments.length - 1;
  }

  get moment(): Moment {
    return this.report.moments[this.momentIndex] ?? NO_MOMENT;
  }

  get atEnd(): boolean {
    return this.momentIndex === this.report.moments.length - 1;
  }

  notify(change: Change): void {
    for (const panel of this.panels) panel.update(change);
  }

  scrub(momentIndex: number): void {
    if (momentIndex === this.momentIndex || !this.report.moments[momentIndex]) return;
    this.momentIndex = momentIndex;
    this.notify("moment");
  }

  select(selection: Selection | null): void {
    this.selection = selection;
    this.selectedSpans.clear();
    this.notify("selection");
  }

  toggle(selection: Selection): void {
    this.select(selection.key === this.selection?.key ? null : selection);
  }

  /** The group's selected threads, or null if it has none. */
  selected(group: Group): Span[] | null {
    const { selection } = this;
    if (!selection || selection.groups?.(group) === false) return null;
    if (!selection.spans) return group.spans;
    let spans = this.selectedSpans.get(group);
    if (spans === undefined) {
      const common = overlap(group.spans, selection.spans);
      spans = common.length ? common : null;
      this.selectedSpans.set(group, spans);
    }
    return spans;
  }

  /** The thread that the report opens on, as long as nothing is picked. */
  get focus(): Selection | undefined {
    const { focus } = this.report;
    return focus && !this.selection ? this.ofThread(...focus) : undefined;
  }

  hasFocus(spans: Span[]): boolean {
    return overlap(spans, this.focus?.spans ?? []).length > 0;
  }

  /** The lines that go with the selection. For a lock's holder they include those of its story. */
  selectedPlaces(): Place[] {
    if (this.selection?.places) return this.selection.places;
    const groups = this.moment.groups.filter((group) => this.selected(group));
    return groups.flatMap((group) => [...(group.story?.places ?? []), ...this.places(group)]);
  }

  /** Nothing for a bystander, or for a role that the state beside it already names. */
  roleTag(role: Role, state?: string): HTMLElement | false {
    return role !== "bystander" && role !== state && h("span.cd-role-tag", { "data-role": role }, role);
  }

  /** Where the group is in the user's source: its line first, then the calls that led there. */
  places(group: Group): Place[] {
    const calls = (this.report.chains[group.chain] ?? []).filter(
      ({ user, file, line }) => user && (file !== group.file || line !== group.line),
    );
    const own: Place[] = group.line === undefined ? [] : [[group.file ?? "", group.line]];
    return [...own, ...calls.map(({ file, line }): Place => [file, line])];
  }

  look(state: string): Look {
    return this.report.looks[state] ?? NO_LOOK;
  }

  /** The state's glyph on its colour. */
  swatch(state: string): HTMLElement {
    const { glyph, colour } = this.look(state);
    return h("span.cd-swatch", { style: `--state:${colour}`, "data-state": state, "aria-hidden": true }, glyph);
  }

  placeName([file, line]: Place): string {
    return this.report.sources.length > 1 ? `${file}:${line}` : `line ${line}`;
  }

  blockName(block: number): string {
    return `${this.report.blockNoun} ${index(block, this.report.grid)}`;
  }

  ofPlace(place: Place): Selection {
    return this.ofPlaces(`place ${place}`, [place]);
  }

  /** These lines, and the threads that are on them; or else a lock's holder that has been there. */
  ofPlaces(key: string, places: Place[]): Selection {
    const names = new Set(places.map(String));
    const isOn = (own: Place[] = []) => own.some((place) => names.has(String(place)));
    const isEmpty = !this.moment.groups.some((group) => isOn(this.places(group)));
    const groups = (group: Group) => isOn(this.places(group)) || (isEmpty && isOn(group.story?.places));
    return { label: [...new Set(places.map((place) => this.placeName(place)))].join(", "), key, groups, places };
  }

  ofRole(role: Role): Selection {
    return { label: role, key: `role ${role}`, groups: (group) => group.role === role };
  }

  ofState(state: string): Selection {
    return { label: this.look(state).label, key: `state ${state}`, groups: (group) => group.state === state };
  }

  ofBlock(block: number): Selection {
    return { label: this.blockName(block), key: `block ${block}`, spans: [[only(block), EVERY]], block };
  }

  ofWarp(block: number, warp: number): Selection {
    const label = `warp ${warp} of ${this.blockName(block)}`;
    return { label, key: label, spans: [[only(block), lanesOf(warp)]], block };
  }

  ofThread(block: number, thread: number): Selection {
    const label = `thread ${index(thread, this.report.block)} of ${this.blockName(block)}`;
    return { label, key: label, spans: [[only(block), only(thread)]], block, thread };
  }
}
