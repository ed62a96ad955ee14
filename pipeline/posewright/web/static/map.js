// One action's poses in two dimensions, by cluster.

import { tile } from "./figure.js";
import { filters, roundChoice } from "./lists.js";
import { address, api, choice, el, empty, fileName, go, notice, tag } from "./page.js";

const [WIDTH, HEIGHT, EDGE] = [900, 600, 24];
const paint = (cluster) => `hsl(${(215 + cluster * 137.5) % 360} 65% 48%)`;

function scale(values, length) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return (value) => EDGE + (length - 2 * EDGE) * (high > low ? (value - low) / (high - low) : 0.5);
}

export async function map(query, project) {
  const found = await api("map", filters(query));
  const { round } = query;
  const x = scale(found.points.map((point) => point.map_x), WIDTH);
  const y = scale(found.points.map((point) => point.map_y), HEIGHT);
  const preview = el("div", { class: "preview" }, empty("Point at a pose to see it."));
  let shown;
  const show = async (sample) => {
    shown = sample;
    const { cards } = await api(`cards/${sample}`, { round });
    if (shown === sample) preview.replaceChildren(...cards.map((card) => tile(card, project, query)));
  };
  const points = found.points.toReversed().map(({ sample, source, cluster, outlier, ...point }) => {
    const look = () => show(sample).catch((error) => notice(error.message));
    const open = () => go({ ...query, sample });
    return el(
      "circle",
      {
        ...{ cx: x(point.map_x), cy: y(point.map_y), r: found.points.length > 500 ? 4 : 7 },
        ...{ fill: paint(cluster), class: outlier && "outlier", role: "link", tabindex: 0 },
        ...{ onpointerenter: look, onfocus: look, onclick: open },
        onkeydown: ({ key }) => key === "Enter" && open(),
      },
      el("title", {}, `${fileName(source)}, cluster ${cluster}, ${point.decision}`),
    );
  });
  const clusters = found.clusters.map(({ cluster, count, outlier }) =>
    el(
      "a",
      { href: address({ view: "gallery", round, action: found.action, cluster }) },
      el(
        "svg",
        { class: "key", viewBox: "-7 -7 14 14" },
        el("circle", { r: 5, fill: paint(cluster), class: outlier && "outlier" }),
      ),
      `Cluster ${cluster}: ${count}${outlier ? ", an outlier" : ""}`,
    ),
  );
  const actions = found.actions.map(({ value, count }) => [value, `${tag(value)} (${count})`]);
  return [
    el(
      "div",
      { class: "filters" },
      roundChoice(query, project),
      choice("Action", "action", actions, found.action),
    ),
    el("h1", {}, `Clusters of ${tag(found.action)}`),
    el(
      "div",
      { class: "beside" },
      el("svg", { class: "map panel", viewBox: `0 0 ${WIDTH} ${HEIGHT}` }, points),
      el("div", {}, preview, el("nav", { class: "clusters", "aria-label": "Clusters" }, clusters)),
    ),
  ];
}
