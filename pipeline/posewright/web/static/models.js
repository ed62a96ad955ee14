// What the gate said of each final model, and how its training set differed.

import { address, api, badge, el, empty, hash, table } from "./page.js";

async function difference({ model, against }) {
  const found = await api("difference", { model, against });
  const part = (name) => {
    const { count, rows } = found[name];
    const cells = rows.map((row) => [
      el("a", { href: address({ view: "gallery", sample: row.sample }) }, row.source),
      row.kind,
      String(row.joints),
      row.reviewer,
      row.moved?.toFixed(1),
    ]);
    const head = ["File", "Kind", "Joints", "Reviewer", "Moved (px)"];
    const summary = `${count} ${name}${count > rows.length ? `, the first ${rows.length}` : ""}`;
    return count > 0 && el("details", {}, el("summary", {}, summary), table(head, cells));
  };
  return el(
    "section",
    { class: "panel" },
    el("h2", {}, "Training set of ", hash(model), " against ", hash(against)),
    el("p", {}, `${found.same} labels are the same.`),
    ["added", "removed", "changed"].map(part),
  );
}

export async function models(query) {
  const { events } = await api("models");
  const served = events.find(({ event }) => event !== "refused");
  const rows = events.map((row) => {
    const { model, against } = row;
    return [
      String(row.number),
      [hash(model), row === served && badge("served")],
      badge(row.event),
      row.reason,
      against && el("a", { href: address({ view: "models", model, against }) }, "What changed"),
    ];
  });
  return [
    el("h1", {}, "Final models"),
    events.length
      ? el("section", { class: "panel" }, table(["", "Model", "Event", "Because", "Labels"], rows))
      : empty("No model has been trained yet."),
    query.model && (await difference(query)),
  ];
}
