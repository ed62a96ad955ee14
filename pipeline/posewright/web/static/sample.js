// One sample: its pose, and all that led to it.

import { editor } from "./editor.js";
import { figure, legend, tile } from "./figure.js";
import { checked, FETCH } from "./lists.js";
import { address, api, badge, el, fileName, go, hash, table, tag } from "./page.js";

const section = (title, ...content) => el("section", { class: "panel" }, el("h2", {}, title), content);
const facts = (entries) =>
  el("dl", {}, entries.map(([name, value]) => value && [el("dt", {}, name), el("dd", {}, value)]));

function round(rows, project) {
  const best = rows.find((row) => row.best);
  const evidence = best.log_bayes_factor?.toFixed(1);
  const candidates = rows.filter((row) => !row.reviewer).map((row) =>
    el(
      "figure",
      { title: row.reason },
      figure({ ...row, kept: null }, project),
      el("figcaption", {}, `${row.rank + 1}: ${row.score.toFixed(2)}`),
    ),
  );
  return el(
    "div",
    { class: "round" },
    figure(best, project),
    facts([
      [`Round ${best.round}`, [badge(best.decision), " ", best.reason]],
      ["Reviewer", best.reviewer && `${best.reviewer}, ${new Date(best.reviewed_at).toLocaleString()}`],
      ["Model", [hash(best.model), ` ${best.model_note}`]],
      ["Selector", hash(best.selector)],
      [
        "Cluster",
        [
          el(
            "a",
            { href: address({ view: "gallery", round: best.round, action: best.action ?? "", cluster: best.cluster }) },
            `${best.cluster}${best.outlier ? ", an outlier" : ""}`,
          ),
          evidence && `; log Bayes factor ${evidence}`,
        ],
      ],
    ]),
    el(
      "details",
      {},
      el("summary", {}, `Candidates and their scores (${candidates.length})`),
      el("div", { class: "grid small" }, candidates),
    ),
  );
}

/** The list as it stood when it was entered: a verdict takes a sample out of some lists. */
let walked = {};

async function neighbours(from, sample) {
  const key = address(from);
  if (walked.key !== key || !walked.samples.includes(sample)) {
    const { cards = [] } = (await FETCH[from.view]?.(from)) ?? {};
    walked = { key, samples: cards.map((card) => card.sample) };
  }
  const at = walked.samples.indexOf(sample);
  return at < 0 ? [] : [walked.samples[at - 1], walked.samples[at + 1]];
}

export async function samplePage({ sample, ...from }, project, signal) {
  const [{ card, editable, lineage, nearest }, [previous, next], check] = await Promise.all([
    api(`samples/${sample}`),
    neighbours(from, sample),
    from.view === "check" && FETCH.check(),
  ]);
  const open = (other) => () => signal.aborted || go({ ...from, sample: other });
  const working = ["queue", "check"].includes(from.view);
  const { node, keys } = editable
    ? editor(card, project, working ? open(next) : () => {})
    : { node: el("section", { class: "panel editor" }, figure(card, project, 1024)), keys: {} };
  const shortcuts = { ...keys, n: open(next), p: open(previous), escape: open(null) };
  const onkey = (event) => {
    const key = event.key.toLowerCase();
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    if (event.target.matches("input") || event.repeat || modified !== (key === "z")) return;
    shortcuts[key]?.();
  };
  addEventListener("keydown", onkey, { signal });

  const link = (other, text) => other && el("a", { href: address({ ...from, sample: other }) }, text);
  const own = (rows) => rows.filter((row) => row.sample === sample);
  const rounds = [...Map.groupBy(own(lineage.decisions), (row) => row.round).values()];
  const trained = own(lineage.trained).map((row) => [
    [hash(row.model), row.served && badge("served")],
    row.step.replaceAll("_", " "),
    hash(row.run),
    `${row.kind}${row.round ? `, round ${row.round}` : ""}`,
  ]);
  const tagged = lineage.action ? `${lineage.action}, by ${lineage.action_by}` : tag(null);
  return [
    el(
      "div",
      { class: "line" },
      el("h1", {}, fileName(card.source)),
      el(
        "nav",
        { class: "pages", "aria-label": "Samples" },
        link(previous, "← Previous (P)"),
        el("a", { href: address(from) }, "Back to the list"),
        link(next, "Next (N) →"),
      ),
    ),
    el("div", { class: "line" }, el("p", {}, `${card.source} · ${lineage.role} · ${tagged}`), legend()),
    check?.checked > 0 && el("p", { class: "result" }, checked(check)),
    el(
      "div",
      { class: "beside halves" },
      node,
      el(
        "div",
        {},
        rounds.length > 0 && section("Its label, round by round", rounds.map((rows) => round(rows, project))),
        nearest.length > 0 &&
          section(
            "Nearest labelled poses",
            el("div", { class: "grid small" }, nearest.map((other) => tile(other, project, from))),
          ),
        section(
          "Models that trained on it",
          trained.length ? table(["Model", "Step", "Run", "With its"], trained) : "None.",
        ),
      ),
    ),
  ];
}
