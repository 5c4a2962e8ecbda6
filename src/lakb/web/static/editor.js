// The query editor: YASGUI's editor and result viewer, set to call no other host and to store nothing
// beyond the tab's own history.
const editor = document.getElementById("editor");
const viewer = document.getElementById("results");
const notes = document.getElementById("notes");
const builtIn = JSON.parse(editor.dataset.prefixes);

const yasqe = new Yasgui.Yasqe(editor, {
  value: history.state?.query ?? editor.dataset.query,
  requestConfig: { endpoint: "/sparql" },
  persistenceId: null,
  // The default list also has completers that ask a public service, and it is merged in by position.
  autocompleters: Yasgui.Yasqe.defaults.autocompleters.map(() => "variables"),
  createShareableLink: null,
  consumeShareLink: null,
  screenReaderLabel: "SPARQL query",
  extraKeys: { Tab: false, "Shift-Tab": false },
});

// So that a long line can be scrolled with the keyboard.
yasqe.getScrollerElement().tabIndex = 0;

// The server knows lakb's prefixes, so the syntax check starts with them declared.
const mode = yasqe.getMode();
const startState = mode.startState;
mode.startState = () => ({ ...startState(), prefixes: { ...builtIn } });
yasqe.setValue(yasqe.getValue());
yasqe.clearHistory();

// Browsers limit how often the history may be written, so it is not written at each key.
const remember = () => history.replaceState({ query: yasqe.getValue() }, "");
let remembering;
yasqe.on("blur", remember);
yasqe.on("change", () => {
  clearTimeout(remembering);
  remembering = setTimeout(remember, 400);
});
// Loading the example that is already shown would otherwise replace this step of the history, and the text with it.
document.querySelector(".picker").addEventListener("submit", (event) => {
  event.preventDefault();
  remember();
  history.pushState(null, "", "?" + new URLSearchParams(new FormData(event.target)));
  location.reload();
});
addEventListener("popstate", () => location.reload());

// For sorting and filtering, YASGUI's table would parse each value as HTML.
const table = Yasgui.Yasr.plugins.table.prototype;
const getColumns = table.getColumns;
const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
table.getColumns = function () {
  return getColumns.call(this).map((column) => ({
    ...column,
    render: (term, use) => (use === "display" || !term.value ? column.render(term, use) : escaped(term.value)),
  }));
};
// A spreadsheet would run a cell of the table's download that starts like a formula.
const download = table.download;
table.download = function (name) {
  const file = download.call(this, name);
  return { ...file, getData: () => file.getData().replace(/(^|,)"(?=[ \t]*[=+@-])(?!-?[\d.]+")/gm, `$1"'`) };
};
const yasr = new Yasgui.Yasr(viewer, {
  persistenceId: null,
  plugins: { table: { dynamicConfig: { compact: true, isEllipsed: false } } },
  prefixes: () => ({ ...builtIn, ...yasqe.getPrefixesFromQuery() }),
});

function showNotes(texts) {
  const paragraph = (text) => Object.assign(document.createElement("p"), { className: "stale", textContent: text });
  notes.replaceChildren(...texts.map(paragraph));
}

yasqe.on("queryResponse", (_, response, duration) => {
  showNotes(JSON.parse(response.headers?.get("Lakb-Notes") ?? "[]"));
  yasr.setResponse(response, duration);
});

// The query on screen is run first, since the results on screen may be those of an earlier text.
document.getElementById("download").addEventListener("click", async (event) => {
  event.preventDefault();
  await yasqe.query().catch(() => {});
  if (yasr.results.hasError()) return;
  if (yasqe.getQueryType() !== "SELECT") return showNotes(["Only a SELECT query gives a table to download."]);
  const file = new Blob([yasr.plugins.table.download().getData()], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "results.csv" }).click();
});

// An IRI in the results leads to its page here, and not out to the web.
for (const kind of ["pointerdown", "focusin"]) {
  viewer.addEventListener(kind, (event) => {
    const link = event.target.closest("a.iri:not([data-local])");
    if (link) {
      link.href = "/resource?" + new URLSearchParams({ iri: link.getAttribute("href") });
      link.dataset.local = "";
    }
  });
}
