"""The lab in headless Chromium, opened from its source files: its mathematics against the library's, and its use."""

import os
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import nbformat
import pytest
import torch
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from sphinx.cmd.build import build_main

import shiftlab as sl

ROOT = Path(__file__).parents[2]
LAB = ROOT / "book/lab"
PAGE = (LAB / "index.html").as_uri()
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 700}
SOLUTIONS = {
    "lose": "homophily=0.4",
    "worst": "homophily=0.3",
    "drown": "epsilon=10",
    "starve": "words=1&labels=1&right.layers=1",
    "wake": "right.model=shift-gcn",
    "flip": "drawn=3-78,16-78,23-78",
    "mend": "cut=24-40,24-59",
    "three-labels": "given=0,40,80&taken=35,51,89",
    "survive": "right.residual=0.3",
    "rescue": "right.residual=0.1",
}
STEPS = """address => {
  const {world, right} = fromAddress(address), run = new Run(new World(world), right);
  const all = (part) => Object.fromEntries([...run.parameters].map(([name, matrix]) => [name, [...matrix[part]]]));
  const steps = range(7).map(() => {
    const step = {weights: all("value"), logits: [...run.pass.logits.value]};
    run.step();
    return {...step, gradients: all("grad")};
  });
  return [pythonFor([run]), steps];
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"]).new_page(has_touch=True)
        page.set_default_timeout(120_000)
        expect.set_options(timeout=60_000)
        errors = []
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda r: re.match(r"file:|http://127\.0\.0\.1:", r.url) or errors.append(r.url))
        yield page, errors


@pytest.fixture
def page(browser):
    """The lab, which without motion trains at full speed. An error or an outside request fails the test."""
    page, errors = browser
    errors.clear()
    page.set_viewport_size(DESKTOP)
    page.emulate_media(reduced_motion="reduce", color_scheme="light")
    if not page.url.startswith(PAGE):
        page.goto(f"{PAGE}#scene=training")
    yield page
    assert errors == []


def outcome(page):
    """What the page says once it has nothing left to train."""
    page.wait_for_function("!lab.bench.training && lab.bench.sweeps.every(sweep => sweep.done)")
    return page.locator("#outcome").inner_text()


def visit(page, address):
    page.evaluate("address => lab.open(address)", address)
    return outcome(page)


def address(page):
    return page.evaluate("toAddress(lab.state)")


def place(page, node):
    box = page.locator(".board").first.locator(".dot").nth(node).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def close(ours, theirs):
    """To 1e-4, and so that a small gradient cannot pass for being small, to a thousandth of the largest entry."""
    tolerance = min(1e-4, 1e-3 * float(theirs.abs().max()) + 1e-8)
    torch.testing.assert_close(torch.tensor(ours).view_as(theirs), theirs, atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    "settings",
    [
        "right.model=mlp&right.layers=3&epsilon=0.3",
        "right.layers=1",
        "right.layers=4&fake=0.5&right.width=8",
        "right.residual=0.2&right.layers=4",
        "right.model=shift-gcn&right.shift=0.5",
        "right.model=shift-gcn&right.residual=0.1&epsilon=0.1",
        "right.model=es-gnn&right.residual=0.2&right.layers=3&right.width=32",
        "right.model=label-propagation&right.residual=0.3&right.layers=3",
    ],
)
def test_logits_and_gradients_are_the_librarys(page, monkeypatch, settings):
    """The page's own Python is run, with the page's weights put in between the steps."""
    alone = ",".join(f"{other}-119" for other in range(119))
    program, steps = page.evaluate(STEPS, f"scene=free&homophily=0.6&given=7,8&drawn=0-50&cut={alone}&{settings}")
    fit, compared = sl.fit, []

    def load(model, step):
        weights = model.state_dict()
        model.load_state_dict({name: torch.tensor(w).view_as(weights[name]) for name, w in step["weights"].items()})

    def swap(epoch, model):  # the library's second step is a shifted one, as is the page's sixth
        for name, parameter in model.named_parameters() if epoch > 1 else ():
            close(steps[epoch + 3]["gradients"][name], parameter.grad)
            compared.append(name)
        load(model, steps[min(epoch + 4, 6)])

    learns = {"callback": swap, "epochs": 3} if steps[0]["weights"] else {}
    monkeypatch.setattr(sl, "fit", lambda *given, **options: fit(*given, **options | learns, device="cpu"))
    exec(program, names := {})
    close(steps[6]["logits"], names["run"].logits())
    assert sorted(compared) == sorted(2 * list(steps[0]["weights"]))


def test_the_steps_are_adams(page):
    _, steps = page.evaluate(STEPS, "scene=free&right.decay=0.02")
    weights = {name: torch.tensor(w, dtype=torch.float64) for name, w in steps[0]["weights"].items()}
    adam = torch.optim.Adam(weights.values(), lr=0.01, weight_decay=0.02)
    for step in steps:
        for name, weight in weights.items():
            assert weight.tolist() == pytest.approx(step["weights"][name], abs=1e-10)
            weight.grad = torch.tensor(step["gradients"][name], dtype=torch.float64)
        adam.step()


def test_the_python_of_a_mystery_gives_each_side_its_own_graph(page):
    page.evaluate("lab.open('mystery=2&tried=no-edges&answer=edges&epoch=0')")
    exec(page.evaluate("pythonFor(lab.bench.runs)").replace("epochs=200", "epochs=1"), names := {})
    assert names["data"].num_edges == 0


def test_the_python_repeats_the_scene(page, capsys):
    visit(page, "scene=homophily&homophily=0.3&words=8&drawn=0-50&given=1")
    page.locator("#python").click()
    exec(page.locator("textarea").input_value(), names := {})
    page.keyboard.press("Escape")
    data, split = names["data"], names["split"]
    assert (data.num_edges, len(split.train), int(data.x.sum())) == (2 * 361, 16, 120 * 8)
    assert sl.homophily(data)["edge"] == pytest.approx(0.3, abs=0.01)
    shown = [int(score.rstrip("%")) for score in page.locator(".score b").all_inner_texts()]
    assert list(map(int, re.findall(r"(\d+)%", capsys.readouterr().out))) == pytest.approx(shown, abs=12)


def test_what_is_seen_inside_is_what_the_library_measures(page):
    visit(page, "scene=hops&node=52")
    exec(page.evaluate("pythonFor([lab.bench.runs[0]])").partition("\nrun = ")[0], names := {})
    data = names["data"]
    hops, dead, hidden, energy, correlations, heard = page.evaluate("""() => {
      const [run] = lab.bench.runs, [state] = run.pass.states;
      const hops = run.world.wordHops().map((hop) => (hop < 3 ? hop + 1 : 4));
      return [hops, run.deadWords(), [...state.value], dirichletEnergy(state, run.world), correlations([state]),
        run.hears(52)];
    }""")
    types, hidden = sl.feature_types(data, names["split"]), torch.tensor(hidden, dtype=torch.float64).view(120, -1)
    assert hops == types.tolist()
    assert sorted(dead) == ((types == 4) & data.x.any(dim=0)).nonzero().flatten().tolist() != []
    assert energy == pytest.approx(sl.analysis.dirichlet_energy(hidden, data.edge_index))
    close(correlations, torch.tensor(sl.analysis.correlations(hidden)).nan_to_num().float())
    step = torch.eye(120).index_put(tuple(data.edge_index), torch.ones(()))
    assert [share > 0 for share in heard] == ((step @ step)[52] > 0).tolist()


def test_every_challenge_has_a_solution(page):
    assert page.evaluate("Object.keys(CHALLENGES)") == list(SOLUTIONS)


@pytest.mark.parametrize("name", SOLUTIONS)
def test_a_challenge_starts_unsolved_and_can_be_solved(page, name):
    assert visit(page, f"challenge={name}").startswith("Not yet.")
    assert visit(page, f"challenge={name}&{SOLUTIONS[name]}").startswith("Solved.")


def test_sixteen_layers_are_also_rescued_without_weight_decay(page):
    assert visit(page, "challenge=rescue&right.decay=0").startswith("Solved.")


def test_a_challenge_is_not_solved_over_its_budget(page):
    assert visit(page, f"challenge=flip&{SOLUTIONS['flip']},5-78").startswith("Not yet.")


@pytest.mark.parametrize("cause", ["edges", "depth", "labels", "features"])
def test_a_mystery_fails_until_its_cure_and_hides_its_cause(page, cause):
    number, cure = page.evaluate("c => [range(99).find((n) => mystery(n).cause === c), CAUSES[c].cure]", cause)
    patient, cured = map(int, re.findall(r"(\d+)%", visit(page, f"mystery={number}&tried={cure}")))
    assert patient < 55 < 70 < cured
    assert page.locator(".edges path, .board .known").count() == 0
    expect(page.locator("#python")).to_be_hidden()
    page.locator(f".casebook [value={cause}]").click()
    assert outcome(page).startswith("Right.")
    assert page.locator(".board .known").count() > 0


def test_a_mystery_allows_three_controls_and_one_answer(page):
    number = page.evaluate("range(99).find((n) => mystery(n).cause === 'edges')")
    visit(page, f"mystery={number}&tried=no-edges,shuffled-edges")
    page.get_by_role("button", name="No weights").click()
    expect(page.get_by_role("button", name="More labels")).to_be_disabled()
    page.get_by_role("button", name="It is too deep").click()
    assert outcome(page).startswith("No. Its edges mislead.")
    expect(page.get_by_role("button", name="Its edges mislead")).to_be_disabled()


def test_the_address_gives_the_same_run_again(page):
    assert visit(page, "").startswith("GCN leads")
    page.locator("#dials input").fill("6")
    assert outcome(page).startswith("You broke it.")
    page.get_by_text("Change the models").click()
    page.get_by_label("The left model").select_option("es-gnn")
    for button in ("Reset", "Step", "Step", "Channels", "Share"):
        page.get_by_role("button", name=button).click()
        outcome(page)
    link, logits = page.locator("textarea").input_value(), "lab.bench.runs.map((run) => [...run.pass.logits.value])"
    assert link == f"{PAGE}#scene=homophily&homophily=0.3&left.model=es-gnn&left.residual=0.2&view=channels&epoch=2"
    expect(page).to_have_url(link)
    before = page.evaluate(logits)
    page.reload()
    assert outcome(page) == "Paused at epoch 2."
    assert page.evaluate(logits) == before


def test_training_can_be_watched_and_paused(page):
    page.emulate_media(reduced_motion="no-preference")
    visit(page, "scene=training")
    page.get_by_role("button", name="Play").click()
    page.wait_for_function("lab.bench.epoch > 0 && !document.getElementById('play').click()")
    outcome(page)
    first, second = page.evaluate("lab.bench.runs.map((run) => run.epoch)")
    assert 0 < first == second < 200
    assert address(page) == f"scene=training&epoch={first}"


def test_edges_and_labels_change_by_mouse_touch_and_keyboard(page):
    visit(page, "scene=homophily")
    page.get_by_role("button", name="Edges", exact=True).click()
    page.mouse.move(*place(page, 3))
    page.mouse.down()
    page.mouse.move(*place(page, 78))
    page.mouse.up()
    for node in (62, 78):
        page.touchscreen.tap(*place(page, node))
    expect(page).to_have_url(re.compile("&drawn=3-78&cut=62-78$"))
    page.mouse.click(*place(page, 78))
    page.mouse.click(*place(page, 3))
    page.get_by_role("button", name="Labels", exact=True).click()
    for key in ("PageDown", "Enter", "PageDown", "PageDown", "Enter", "ArrowDown"):
        page.locator(".board").first.press(key)
    assert address(page) == "scene=homophily&cut=62-78&given=1&taken=3"
    expect(page.locator("#spoken")).to_contain_text(re.compile(r"Node (?!3 )\d+ is blue"))
    page.get_by_role("button", name="Undo all").click()
    assert address(page) == "scene=homophily"


@pytest.mark.parametrize(
    "damaged",
    [
        "scene=<img src=x onerror=alert(1)>",
        "scene=constructor",
        "scene=free&__proto__.x=1",
        "scene=free&right.layers=1000000",
        "scene=free&homophily=0.",
        "scene=free&drawn=3-3",
        "scene=free&drawn=3-120",
        "scene=free&labels=1&seed=4&taken=35,51,89",
        "scene=free&" + "seed=1&" * 1000,
        "challenge=rescue&right.layers=2",
        "mystery=-1",
        "%E0%A4%A",
    ],
    ids=lambda text: text[:40],
)
def test_a_damaged_address_gets_a_message_and_the_opening_scene(page, damaged):
    page.evaluate("lab.open('scene=training')")
    page.goto(f"{PAGE}#{damaged}")
    expect(page.get_by_role("alert")).to_contain_text("This address could not be read")
    assert address(page) == "scene=homophily"
    assert page.locator("main img").count() == 0


def test_every_scene_opens_and_every_view_draws_every_model(page):
    faults = page.evaluate("""() => {
      const models = Object.keys(MODELS).flatMap((model) => [1, 3].map((k) => `${model}&right.layers=${k}`));
      const views = Object.keys(VIEWS).flatMap((view) => models.map((m) => `free&view=${view}&right.model=${m}`));
      return [...Object.keys(SCENES), ...views].filter((scene) => {
        lab.open(`scene=${scene}&node=3`);
        return /NaN|undefined|Infinity|could not/.test(document.querySelector("main").outerHTML);
      });
    }""")
    assert faults == []


@pytest.mark.parametrize(
    ("scene", "size", "theme"),
    [
        ("scene=free&view=rows&node=3", PHONE, "light"),
        ("challenge=flip&drawn=3-78,16-78,23-78&view=hops", PHONE, "dark"),
        ("mystery=1", DESKTOP, "light"),
    ],
)
def test_the_page_is_accessible_and_fits(page, scene, size, theme):
    page.set_viewport_size(size)
    page.emulate_media(color_scheme=theme)
    visit(page, scene)
    assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
    found = Axe().run(page).response["violations"]
    assert [(fault["id"], fault["nodes"][0]["html"]) for fault in found] == []


def test_the_book_and_the_lab_link_to_what_exists(page):
    pages = [path.read_text(encoding="utf-8") for path in ROOT.glob("book/**/*.md")]
    pages += [cell.source for path in ROOT.glob("notebooks/*.ipynb") for cell in nbformat.read(path, 4).cells]
    links = set(re.findall(r"lab/index\.html#([^)\s\"'`]+)\)", "\n".join(pages)))
    assert links
    for link in links:
        page.evaluate("address => void fromAddress(address)", link)
    stories = "[SCENES, CHALLENGES, CAUSES].flatMap(Object.values).flatMap((story) => story.chapter ?? [])"
    assert [name for name in page.evaluate(stories) if not (ROOT / f"notebooks/{name}.ipynb").is_file()] == []
    assert sum(path.stat().st_size for path in LAB.iterdir()) < 1_000_000


def test_a_site_under_a_sub_path_has_the_lab_and_its_small_version(page, tmp_path, monkeypatch):
    shutil.copytree(LAB, tmp_path / "book/lab")
    (tmp_path / "conf.py").write_text("extensions = ['myst_parser', 'lab']\nroot_doc = 'book/index'")
    (tmp_path / "book/index.md").write_text(
        '# Home\n\n[Go *deep*](lab/index.html#scene=depth&epoch=0)\n\n<div class="lab-small">\n\nA still\n\n</div>'
    )
    assert build_main(["-W", "-q", str(tmp_path), str(tmp_path / "fork")]) == 0
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}/fork"
        page.goto(f"{site}/book/index.html")
        assert page.get_by_role("link", name="Go deep").evaluate("a => a.href") == (
            f"{site}/lab/index.html#scene=depth&epoch=0"
        )
        expect(page.get_by_text("A still")).to_have_count(0)
        page.get_by_role("slider").fill("6")
        expect(page.get_by_role("status")).to_contain_text("MLP leads")
        page.get_by_role("link", name="Open the whole lab").click()
        expect(page.locator("#outcome")).to_contain_text("You broke it.")
        server.shutdown()
