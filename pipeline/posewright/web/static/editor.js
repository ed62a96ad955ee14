// Accepting, rejecting and correcting one pose, by mouse and keyboard.

import { figure, jointsOf, state } from "./figure.js";
import { api, badge, el, keyButton, notice } from "./page.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const NAME = "posewright author";

/** Changes are saved one after another, each on top of the revision that the last one gave. */
export let saving = Promise.resolve();

/** `judged` is called once the pose is accepted or rejected. `keys` are the editor's shortcuts. */
export function editor(card, project, judged) {
  const svg = figure(card, project, 1024, 1.25);
  const status = el("p", { class: "status", role: "status" });
  const named = el("p", { class: "hint" });
  const author = el("input", {
    value: localStorage.getItem(NAME) ?? project.author,
    maxlength: 200,
    onchange: () => localStorage.setItem(NAME, author.value),
  });
  let joints, waiting = 0, conflicts = 0;

  const show = () => {
    svg.draw((joints = jointsOf(card, project)));
    const { verdict, author, time } = card.review ?? {};
    const by = ` by ${author}, ${new Date(time).toLocaleString()}`;
    status.replaceChildren(...(verdict ? [badge(verdict), by] : ["Not reviewed."]));
    undoButton.disabled = !verdict;
    name(svg.dots.indexOf(document.activeElement));
  };
  const name = (n) => {
    named.textContent = n < 0 ? "Drag a joint, or Tab to it." : `${joints[n].name}: ${state(joints[n])}`;
  };
  const send = (path, method, body, after = () => {}) => {
    const seen = conflicts;
    waiting++;
    saving = saving.then(async () => {
      try {
        // What was done to a pose that turned out to be out of date is not put on the new one.
        if (seen !== conflicts) return;
        Object.assign(card, await api(path, {}, method, { ...body(), revision: card.revision }));
        notice();
        dispatchEvent(new Event("reviewed"));
        after();
      } catch (error) {
        conflicts++;
        notice(error.message);
        await api(`cards/${card.sample}`).then(({ cards }) => Object.assign(card, ...cards), () => {});
      } finally {
        if (!--waiting && !held) show();
      }
    });
  };
  const put = (body, after) =>
    send(`reviews/${card.sample}`, "PUT", () => ({ ...body(), author: author.value }), after);
  const place = (joint) => (joint.dropped ? null : [joint.x, joint.y]);
  const correct = (changed) => {
    const points = Object.fromEntries(changed.map((joint) => [joint.name, place(joint)]));
    put(() => ({
      verdict: card.review?.verdict === "accepted" ? "accepted" : "corrected",
      joints: { ...card.review?.joints, ...points },
    }));
  };
  const accept = () => {
    const shown = card.review?.verdict === "rejected" ? jointsOf({ ...card, review: null }, project) : joints;
    const points = Object.fromEntries(shown.map((joint) => [joint.name, place(joint)]));
    put(() => ({ verdict: "accepted", joints: points }), judged);
  };
  const reject = () => put(() => ({ verdict: "rejected" }), judged);
  const undo = () => (card.review || waiting) && send(`reviews/${card.sample}/undo`, "POST", () => ({}));
  const move = (n, x, y) => {
    const { left, top, side } = svg.square;
    const within = (value, low) => Math.min(Math.max(value, low), low + side - 1);
    const settled = { kept: true, settled: true, dropped: false, probability: 1 };
    Object.assign(joints[n], { x: within(x, left), y: within(y, top), ...settled });
    svg.draw(joints);
    return joints[n];
  };
  /** With a joint in focus, only that one and its twin. */
  const swap = () => {
    const focus = joints[svg.dots.indexOf(document.activeElement)]?.name;
    const changed = project.pairs
      .filter((pair) => !focus || pair.includes(focus))
      .flatMap((pair) => {
        const [a, b] = pair.map((each) => project.joints.indexOf(each));
        const [first, second] = [{ ...joints[a] }, { ...joints[b] }];
        return [move(a, second.x, second.y), move(b, first.x, first.y)];
      });
    if (changed.length) correct(changed);
  };

  let held; // the joint that is being moved, and is saved when it is let go
  const release = () => {
    if (held) correct([held]);
    held = null;
  };
  svg.dots.forEach((dot, n) => {
    dot.setAttribute("tabindex", 0);
    dot.setAttribute("role", "button");
    dot.setAttribute("aria-label", project.joints[n]);
    dot.onfocus = () => name(n);
    dot.onpointerdown = (event) => {
      dot.setPointerCapture(event.pointerId);
      dot.focus();
    };
    dot.onpointermove = ({ pointerId, clientX, clientY }) => {
      if (!dot.hasPointerCapture(pointerId)) return;
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
      // A click that only trembles selects the joint.
      if (held || Math.hypot(x - joints[n].x, y - joints[n].y) > dot.r.baseVal.value) held = move(n, x, y);
    };
    dot.onpointerup = dot.onpointercancel = dot.onblur = release;
    dot.onkeyup = ({ key }) => ARROWS[key] && release();
    dot.onkeydown = (event) => {
      const step = (event.shiftKey ? 10 : 1) * Math.max(1, Math.round(svg.square.side / 500));
      const [right, down] = ARROWS[event.key] ?? [];
      if (right != null) held = move(n, joints[n].x + right * step, joints[n].y + down * step);
      else if (["Delete", "Backspace"].includes(event.key)) correct([Object.assign(joints[n], { dropped: true })]);
      else if (event.key === "Escape") dot.blur();
      else return;
      event.preventDefault();
      event.stopPropagation();
    };
  });

  const undoButton = keyButton("Undo", "U", undo);
  svg.classList.add("editable");
  show();
  const tools = [
    keyButton("Accept", "A", accept, "primary"),
    keyButton("Reject", "R", reject),
    project.pairs.length > 0 && keyButton("Swap sides", "S", swap),
    undoButton,
  ];
  const help = "Arrows move the joint, faster with Shift. Delete leaves it out. Accept vouches for every joint.";
  const node = el(
    "section",
    { class: "panel editor" },
    svg,
    el("div", { class: "tools" }, tools),
    el("div", { class: "line" }, status, named),
    el("p", { class: "hint" }, help),
    el("label", { class: "hint" }, "Reviewing as ", author),
  );
  return { node, keys: { a: accept, r: reject, s: swap, u: undo, z: undo } };
}
