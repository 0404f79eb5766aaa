// Finds the notebook cell that a source came from. Only front ends that show outputs in the editor's own page allow it.

import type { Listing } from "./payload";

interface Editor {
  lines: string[];
  /** Lines count from 0. With `focus`, it also takes the keyboard and scrolls there. */
  go(line: number, focus: boolean): void;
}

interface CodeMirror6 {
  state: { doc: { toString(): string; line(number: number): { from: number; text: string } } };
  dispatch(change: object): void;
  focus(): void;
}

interface CodeMirror5 {
  getValue(): string;
  setCursor(line: number, column: number, options: object): void;
  focus(): void;
}

type Host = Element & {
  cmTile?: { root?: { view?: CodeMirror6 } };
  cmView?: { rootView?: { view?: CodeMirror6 } };
  CodeMirror?: CodeMirror5;
};

const MAGIC = /^\s*%%(cuda|cu|cuda_group_save)(\s|$)/;

/** A widget cannot import the page's CodeMirror, so this takes the way that `EditorView.findFromDOM` does. */
function editorOf({ cmTile, cmView, CodeMirror: old }: Host): Editor[] {
  const view = cmTile?.root?.view ?? cmView?.rootView?.view;
  const text = view?.state.doc.toString() ?? old?.getValue();
  const go = (line: number, focus: boolean) => {
    if (focus) (view ?? old)?.focus();
    view?.dispatch({ selection: { anchor: view.state.doc.line(line + 1).from }, scrollIntoView: focus });
    old?.setCursor(line, 0, { scroll: focus });
  };
  return text === undefined ? [] : [{ lines: text.split("\n"), go }];
}

const bare = (text: string | undefined) => text?.replace(/\s/g, "");

/** The cell that has this line, and most of the others, where the report has them. The inspector's own comes first. */
export function findInCell(from: Element, listing: Listing, line: number): ((focus: boolean) => void) | undefined {
  const scopes = [from.closest(".jp-Cell, .cell"), from.closest(".jp-Notebook, #notebook")];
  const hosts = scopes.flatMap((scope) => [...(scope?.querySelectorAll(".cm-content, .CodeMirror") ?? [])]);
  const wanted = listing.lines.map(([number, tokens]) => ({ number, text: bare(tokens.map((t) => t[1]).join("")) }));
  let best: { alike: number; go(focus: boolean): void } | undefined;
  for (const { lines, go } of hosts.flatMap(editorOf)) {
    const magic = lines.findIndex((text) => text.trim());
    if (!MAGIC.test(lines[magic] ?? "")) continue;
    const alike = wanted.filter(({ number, text }) => bare(lines[magic + number]) === text);
    if (alike.length > (best?.alike ?? wanted.length / 2) && alike.some(({ number }) => number === line)) {
      best = { alike: alike.length, go: (focus) => go(magic + line, focus) };
    }
  }
  return best?.go;
}
