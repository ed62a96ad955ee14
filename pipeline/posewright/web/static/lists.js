// The three lists of samples: the gallery, what to label next, and the spot check.

import { legend, tile } from "./figure.js";
import { address, api, choice, el, empty, tag } from "./page.js";

const FILTERS = ["round", "action", "decision", "reason", "cluster", "reviewed", "order", "page"];
export const filters = (query) => Object.fromEntries(FILTERS.map((name) => [name, query[name]]));

export const FETCH = {
  gallery: (query) => api("gallery", filters(query)),
  queue: () => api("queue"),
  check: () => api("spot-check"),
};

const grid = (tiles, none) => (tiles.length ? el("div", { class: "grid" }, tiles) : empty(none));

export function roundChoice(query, project) {
  const rounds = project.rounds.map((round) => [round, String(round)]);
  const current = query.round ?? project.rounds.at(-1);
  return choice("Round", "round", rounds, current, ["page", "reason", "cluster"]);
}

export async function gallery(query, project) {
  const found = await FETCH.gallery(query);
  const facet = (label, name, text = String, resets = ["page"]) => {
    const listed = found.choices[name];
    const absent = query[name] != null && !listed.some(({ value }) => `${value}` === query[name]);
    const options = [...listed, ...(absent ? [{ value: query[name], count: 0 }] : [])].map(
      ({ value, count }) => [value, `${text(value)} (${count})`],
    );
    return choice(label, name, [[null, "all"], ...options], query[name], resets);
  };
  const page = Number(query.page ?? 0);
  const turn = (to, text) =>
    to >= 0 && to < found.pages && el("a", { href: address({ ...query, page: to }) }, text);
  const orders = ["name", "least sure", "most sure"].map((order) => [order, order]);
  const reviewed = [[null, "all"], [true, "yes"], [false, "no"]];
  return [
    el(
      "div",
      { class: "filters" },
      roundChoice(query, project),
      facet("Action", "action", tag, ["page", "cluster"]),
      facet("Decision", "decision"),
      facet("Reason", "reason"),
      facet("Cluster", "cluster"),
      choice("Reviewed", "reviewed", reviewed, query.reviewed),
      choice("Order", "order", orders, query.order),
    ),
    el("div", { class: "line" }, el("h1", {}, `${found.total.toLocaleString()} samples`), legend()),
    grid(found.cards.map((card) => tile(card, project, query)), "No sample fits these filters."),
    found.pages > 1 &&
      el(
        "nav",
        { class: "pages", "aria-label": "Pages" },
        turn(page - 1, "← Earlier"),
        `Page ${page + 1} of ${found.pages}`,
        turn(page + 1, "Later →"),
      ),
  ];
}

export async function queue(query, project) {
  const { cards } = await FETCH.queue();
  const note = (card) => `≈${Math.round(card.wrong_joints)} wrong`;
  return [
    el("div", { class: "line" }, el("h1", {}, "Label next"), legend()),
    el("p", {}, "By their expected wrong joints. A pose that you correct and accept counts as a label."),
    grid(cards.map((card) => tile(card, project, query, note(card))), "Every sample has a verdict."),
  ];
}

export const checked = (found) =>
  `${found.precision}% of the kept joints are right (95% interval: ${found.low} to ${found.high}), ` +
  `by ${found.checked} of ${found.of} poses.`;

export async function check(query, project) {
  const found = await FETCH.check();
  return [
    el("div", { class: "line" }, el("h1", {}, "Spot check"), legend()),
    el("p", { class: "result" }, found.checked ? checked(found) : "No pose is checked yet."),
    el(
      "p",
      {},
      "These pseudo-labels stand in a random order. Go through them from the first: move each " +
        "joint that is wrong, then accept. Reject a pose that is wrong throughout. " +
        "The count stops at the first one that you skip.",
    ),
    grid(found.cards.map((card) => tile(card, project, query)), "No pseudo-label is left to check."),
  ];
}
