// A video in, its best frames out.

import { address, api, counted, el, empty } from "./page.js";
import { chooser, clock, frameUrl, searched } from "./videos.js";

const DOZEN = 12;

/** The best of each pose first, then the second best, and so on; shown in the video's order. */
function best(all, count) {
  const ranks = [...Map.groupBy(all, ({ pose }) => pose).values()].flatMap((same) =>
    same.toSorted((a, b) => b.confidence - a.confidence).map((each, rank) => [rank - each.confidence, each]),
  );
  const chosen = ranks.sort(([a], [b]) => a - b).slice(0, count);
  return chosen.map(([, each]) => each).sort((a, b) => a.frame - b.frame);
}

function photos(content, { video, highlights }, count, box) {
  const photo = ({ pose, frame, second, file }) =>
    el(
      "figure",
      { class: "tile" },
      el("img", { src: frameUrl(content, frame), alt: `${pose}, frame ${frame}` }),
      el("strong", {}, pose),
      el(
        "figcaption",
        { class: "line" },
        el("span", {}, clock(second)),
        el("a", { href: frameUrl(content, frame, true), download: file }, "Save"),
      ),
    );
  const zip = { href: `api/videos/${content}/highlights.zip`, download: `${video}-highlights.zip` };
  const all = () => photos(content, { video, highlights }, Infinity, box);
  box.replaceChildren(
    el(
      "div",
      { class: "line" },
      el("p", {}, `${counted(highlights.length, "hold")} in ${video}`),
      highlights.length > 0 && el("a", { class: "choose", ...zip }, "Save all"),
    ),
    highlights.length
      ? el("div", { class: "grid photos" }, best(highlights, count).map(photo))
      : empty("No pose that the classifier knows is held in this video."),
    el("div", { class: "tools" }, highlights.length > count && el("button", { onclick: all }, "Show all")),
  );
}

export async function highlights({ video }, _, signal) {
  const head = el("h1", {}, "Highlights");
  if (!video) {
    const { videos, classifier } = await api("videos");
    if (!classifier) return [head, empty("There is no classifier yet. It comes from a run with two actions or more.")];
    const help = "The best frame of each held pose. A video that you send here does not join the project.";
    return [head, el("p", {}, help), ...chooser("highlights", videos, false)];
  }
  const bar = el("progress", { "aria-label": "Search" });
  const box = el("div", {}, el("p", {}, "Looking for holds…"), bar);
  searched(video, bar, signal).then(
    (found) => photos(video, found, DOZEN, box),
    (error) => box.replaceChildren(empty(error.message)),
  );
  return [el("div", { class: "line" }, head, el("a", { href: address({ view: "highlights" }) }, "Another video")), box];
}
