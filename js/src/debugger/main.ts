// The debugger's panel. Every control sends one of the commands that a user could type.

import { h } from "../dom";
import { listing } from "./listing";
import type { Send, State, Stop } from "./state";

interface Model {
  get(name: string): string;
  send(content: object): void;
  on(event: string, listener: () => void): void;
  off(event: string, listener: () => void): void;
}

const BUTTONS = [
  ["run", "Run", "Run from the start"],
  ["reverse-continue", "◂◂", "Back to a breakpoint or a watched write"],
  ["reverse-step", "◂ Step", "Back a line, into calls"],
  ["reverse-next", "◂ Next", "Back a line, over calls"],
  ["next", "Next ▸", "On a line, over calls"],
  ["step", "Step ▸", "On a line, into calls"],
  ["finish", "Finish", "Out of this call"],
  ["continue", "▸▸", "On to a breakpoint or a watched write"],
  ["kill", "End", "End the program"],
] as const;

function field(label: string, attributes: Record<string, string>, enter: (text: string) => void): HTMLInputElement {
  const input = h("input", { "aria-label": label, spellcheck: "false", ...attributes }) as HTMLInputElement;
  input.addEventListener("keydown", (event) => {
    event.stopPropagation();
    if (event.key === "Enter" && input.value.trim()) enter(input.value);
  });
  return input;
}

function variables(stop: Stop, before: Stop | null | undefined): HTMLElement[] {
  const isSame = before && before.frames[before.level]?.function === stop.frames[stop.level]?.function;
  const earlier = new Map(isSame ? before.variables.map(({ name, text }) => [name, text]) : []);
  return stop.variables.map(({ name, type, text }) =>
    h(
      "div.cdd-variable",
      { title: type, "data-changed": earlier.has(name) && earlier.get(name) !== text, "data-unknown": text[0] === "<" },
      h("b", {}, name),
      h("span", {}, text),
    ),
  );
}

function frames(stop: Stop, send: Send): HTMLElement[] {
  return stop.frames.map((frame, level) =>
    h(
      "button.cdd-frame",
      { "aria-pressed": String(level === stop.level), onclick: () => send(`frame ${level}`) },
      `#${level} ${frame.function} at ${frame.file}:${frame.line}`,
    ),
  );
}

function render({ model, el }: { model: Model; el: HTMLElement }): () => void {
  let state: State = JSON.parse(model.get("state"));
  let shown: Stop | null | undefined;
  let sent = state.answered;
  const send: Send = (command) => {
    sent = Math.max(sent, state.answered) + 1;
    root.setAttribute("aria-busy", "true");
    model.send({ command });
  };

  const buttons = BUTTONS.map(([command, text, title]) =>
    h("button.cdd-button", { "aria-label": command, title, onclick: () => send(command) }, text),
  ) as HTMLButtonElement[];
  const choose = () => send(`cuda block ${block.value} thread ${thread.value}`);
  const block = field("Block", { size: "5" }, choose);
  const thread = field("Thread", { size: "5" }, choose);
  const prompt = field("Command", { placeholder: "print x across block" }, (text) => {
    prompt.value = "";
    send(text);
  });
  const status = h("span.cdd-status", { role: "status" });
  const source = listing(JSON.parse(model.get("sources")), send);
  const [stack, values, pictures] = [h("div.cdd-stack"), h("div.cdd-variables"), h("div.cdd-pictures")];
  const log = h("div.cdd-log", { role: "log", tabindex: 0 });
  const root = h(
    "div.cudadbg-debugger.tex2jax_ignore.mathjax_ignore",
    { role: "region", "aria-label": "cudadbg debugger", "data-lm-suppress-shortcuts": true },
    h("div.cdd-bar", {}, ...buttons, status, h("label", {}, "block ", block), h("label", {}, "thread ", thread)),
    h(
      "div.cdd-main",
      {},
      source.element,
      h("div.cdd-side", { tabindex: 0, role: "group", "aria-label": "Variables" }, stack, values),
    ),
    pictures,
    log,
    h("label.cdd-prompt", {}, "(cudadbg)", prompt),
  );

  function show() {
    state = JSON.parse(model.get("state"));
    const { stop } = state;
    root.setAttribute("aria-busy", String(state.answered < sent));
    for (const [at, [command]] of BUTTONS.entries()) {
      const needs = { run: state.canRun, kill: state.isRunning, continue: state.isRunning }[command as string];
      (buttons[at] as HTMLButtonElement).disabled = !(needs ?? stop);
    }
    const idle = state.isRunning
      ? "In host code"
      : `Click a line's number, then ${state.canRun ? "Run" : "launch a kernel"}`;
    status.textContent = stop ? `${stop.launch}${stop.isPast ? ", in the past" : ""}` : idle;
    block.disabled = thread.disabled = !stop;
    [block.value, thread.value] = [`${stop?.block ?? ""}`, `${stop?.thread ?? ""}`];
    source.show(state);
    if (JSON.stringify(stop) !== JSON.stringify(shown)) {
      stack.replaceChildren(...(stop ? frames(stop, send) : []));
      values.replaceChildren(...(stop ? variables(stop, shown) : []));
      shown = stop;
    }
    pictures.replaceChildren(
      ...state.pictures.map(([alt, png]) => h("img", { alt, src: `data:image/png;base64,${png}` })),
    );
    log.textContent = state.log;
    log.scrollTop = log.scrollHeight;
  }

  el.append(root);
  show();
  model.on("change:state", show);
  return () => {
    model.off("change:state", show);
    el.replaceChildren();
  };
}

export default { render };
