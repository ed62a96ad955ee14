// Marking the holds of a video. Each change is saved at once.

import { address, api, counted, el, go, here, keyButton, notice, onKeys } from "./page.js";
import { player } from "./player.js";
import { MARKS, timeline } from "./timeline.js";
import { chooser, searched } from "./videos.js";

const HELP =
  "Space plays. ← → step a frame, or with Shift a second. [ ] change the speed, and + − or the wheel zoom. " +
  "A hold is saved once it has a name, START and END.";

/** BEFORE and AFTER go along with a neighbour that they stand on. */
function withMark(hold, name, frame) {
  const outer = { start: "before", end: "after" }[name];
  const follows = outer && hold[name] != null && hold[outer] === hold[name];
  return { ...hold, [name]: frame, ...(follows && { [outer]: frame }) };
}

function completed(draft) {
  const { pose, start, end, before = start, best = (start + end) >> 1, after = end } = draft;
  return pose && start != null && end != null && { pose, before, start, best, end, after };
}

export async function annotate({ video: content, frame }, _, signal) {
  const { videos, poses, classifier } = await api("videos");
  if (!content) return [el("h1", {}, "Annotate"), ...chooser("annotate", videos, true)];
  const video = await api(`videos/${content}`);
  const past = [];
  let { holds, revision } = video;
  let [chosen, proposals, saving] = [{}, [], Promise.resolve()];

  /** `change` gives the new holds and the one to choose. It runs once all before it are saved. */
  const save = (change, undoing) => {
    saving = saving.then(async () => {
      const [next, focus] = change() ?? [];
      try {
        if (!next) return;
        const saved = await api(`videos/${content}/holds`, {}, "PUT", { holds: next, revision });
        if (!undoing) past.push(holds);
        ({ holds, revision } = saved);
        chosen = holds.find(({ start }) => start === focus?.start) ?? {};
        notice();
        dispatchEvent(new Event("reviewed"));
      } catch (error) {
        notice(error.message);
        const now = await api(`videos/${content}`).catch(() => ({ revision }));
        if (now.revision !== revision) [holds, revision, chosen, past.length] = [now.holds, now.revision, {}, 0];
      } finally {
        show();
      }
    });
  };
  const others = () => holds.filter((hold) => hold !== chosen);
  const edit = (change) =>
    save(() => {
      const draft = change({ ...chosen, pose: name.value });
      const hold = completed(draft);
      if (!holds.includes(chosen) && !hold) chosen = draft;
      else return [[...others(), hold || draft], draft];
    });
  const mark = (which, number) => edit((hold) => withMark(hold, which, number));
  const choose = (hold) => save(() => void (chosen = hold));
  const open = () => proposals.filter((p) => !holds.some((hold) => hold.start <= p.end && p.start <= hold.end));
  const accept = (some) => save(() => [[...holds, ...some.filter((p) => open().includes(p))], some[0]]);
  const remove = () => save(() => (holds.includes(chosen) ? [others()] : void (chosen = {})));
  const undo = () => save(() => past.length > 0 ? [past.pop()] : undefined, true);
  const propose = async ({ target }) => {
    [target.disabled, bar.hidden] = [true, false];
    await searched(content, bar, signal).then(({ highlights }) => {
      proposals = highlights.map(({ pose, before, start, frame: best, end, after }) => ({ pose, before, start, best, end, after }));
      notice(open().length ? null : "The classifier finds no further hold.");
    }, (error) => notice(error.message));
    [target.disabled, bar.hidden] = [false, true];
    show();
  };
  const discard = () =>
    api(`videos/${content}`, {}, "DELETE", {}).then(() => go({ view: "annotate" }), (error) => notice(error.message));

  const strip = timeline(video.frames, { seek: (number) => film.seek(number), choose, mark }, signal);
  let remembering;
  const film = player(video, Number(frame), (number) => {
    strip.draw({ frame: number });
    clearTimeout(remembering);
    remembering = setTimeout(() => signal.aborted || history.replaceState(null, "", address({ ...here(), frame: number })), 300);
  }, signal);
  const name = el("input", {
    ...{ list: "poses", placeholder: "Pose", "aria-label": "Pose", maxlength: 200 },
    onchange: () => edit((hold) => hold),
  });
  const [marks, list] = [el("div", { class: "tools marks" }), el("div", { class: "holds" })];
  const status = el("span", { class: "hint", role: "status" });
  const bar = el("progress", { hidden: true, "aria-label": "Search" });
  const setters = MARKS.map((which) => () => mark(which, film.frame));

  const row = (hold, onclick, ...more) =>
    el(
      "div",
      { class: "line", "aria-current": hold === chosen && "true" },
      el("button", { onclick: () => (film.seek(hold.best), onclick?.()) }, el("strong", {}, hold.pose), ` ${hold.start}–${hold.end}`),
      more,
    );
  const show = () => {
    const [stored, offered] = [holds.includes(chosen), open()];
    if (stored) name.value = chosen.pose;
    const lacking = ["start", "end"].filter((which) => chosen[which] == null).map((which) => which.toUpperCase());
    status.textContent = stored ? "Saved." : `A new hold needs ${[...(name.value ? [] : ["a name"]), ...lacking].join(", ") || "its marks"}.`;
    const value = (which) => el("output", {}, String(chosen[which] ?? "–"));
    marks.replaceChildren(...MARKS.map((which, n) => keyButton([which.toUpperCase(), value(which)], String(n + 1), setters[n])));
    const content = [
      el("h2", {}, counted(holds.length, "hold")),
      holds.map((hold) => row(hold, () => choose(hold))),
      offered.length > 0 && el("div", { class: "line" }, el("h2", {}, "Proposed"), el("button", { onclick: () => accept(offered) }, "Accept all")),
      offered.map((hold) => row(hold, null, el("button", { onclick: () => accept([hold]) }, "Accept"))),
      !holds.length && el("button", { onclick: discard }, "Remove this video"),
    ];
    list.replaceChildren(...content.flat().filter(Boolean));
    strip.draw({ holds, proposals: offered, chosen });
  };
  const [fresh, zoomIn, zoomOut] = [() => choose({}), () => strip.zoom(2), () => strip.zoom(0.5)];
  onKeys(
    {
      ...film.keys,
      ...Object.fromEntries(setters.map((set, n) => [n + 1, set])),
      ...{ n: fresh, u: undo, delete: remove, p: () => name.select(), "+": zoomIn, "=": zoomIn, "-": zoomOut },
    },
    signal,
  );
  film.seek(film.frame);
  show();
  const zooms = [["−", "Zoom out", zoomOut], ["+", "Zoom in", zoomIn]];
  return [
    el("div", { class: "line" }, el("h1", {}, video.video), el("a", { href: address({ view: "annotate" }) }, "Another video")),
    el(
      "div",
      { class: "beside" },
      el(
        "section",
        { class: "panel" },
        film.screen,
        strip.svg,
        el("div", { class: "tools" }, film.controls, el("span", { class: "gap" }), zooms.map(([text, label, onclick]) => el("button", { onclick, "aria-label": label }, text))),
        el("div", { class: "tools" }, name, keyButton("New hold", "N", fresh), keyButton("Delete", "Del", remove), keyButton("Undo", "U", undo), status),
        marks,
        el("datalist", { id: "poses" }, poses.map((value) => el("option", { value }))),
        el("p", { class: "hint" }, HELP),
      ),
      el("section", { class: "panel" }, classifier && el("div", { class: "tools" }, el("button", { onclick: propose }, "Propose holds"), bar), list),
    ),
  ];
}
