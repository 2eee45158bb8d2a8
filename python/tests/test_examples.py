"""The examples and the manual's programs, run as a newcomer runs them, and the package as pip installs it."""

import os
import re
import runpy
import subprocess
import sys

import numpy as np
import torch

from support import ROOT


def run(cluster, *args, cwd=ROOT, path=ROOT / "python"):
    env = {**os.environ, "HCOMD_URL": cluster.urls[0], "PYTHONPATH": str(path)}
    done = subprocess.run([sys.executable, *args], cwd=cwd, env=env, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    return done.stdout


def torchrun(cluster, *args, **where):
    return run(cluster, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2", *args, **where)


class LocalBags(torch.nn.ModuleList):
    def forward(self, values, lengths):
        ids = values.view(len(self), -1, int(lengths[0]))
        return torch.cat([bag(own) for bag, own in zip(self, ids, strict=True)], 1)


def test_the_dlrm_of_two_workers_reaches_the_weights_of_local_torch(cluster, client):
    example = runpy.run_path(str(ROOT / "examples/dlrm.py"))
    tables, keys, lr = [client.table(name) for name in example["TABLES"]], np.arange(example["IDS"]), example["LR"]
    example["create_tables"](client)
    rows = [torch.tensor(table.lookup(keys, missing="init")) for table in tables]
    bags = LocalBags(torch.nn.EmbeddingBag.from_pretrained(each, freeze=False, mode="sum") for each in rows)
    model = example["DLRM"](bags)
    optimizers = [
        torch.optim.Adagrad(bags.parameters(), lr=lr, initial_accumulator_value=1e-4),
        torch.optim.SGD([*model.bottom.parameters(), *model.top.parameters()], lr=10 * lr),
    ]
    losses = []
    for step in range(1, 101):
        dense, ids, labels = example["clicks"](step)
        model.zero_grad()
        loss = torch.nn.functional.binary_cross_entropy_with_logits(model(dense, ids), labels)
        loss.backward()
        losses.append(loss.item())
        for optimizer in optimizers:
            optimizer.step()
    assert losses[-1] < 0.7 * losses[0]

    assert "step 100: loss" in torchrun(cluster, "examples/dlrm.py")
    for table, bag in zip(tables, bags, strict=True):
        np.testing.assert_allclose(table.lookup(keys), bag.weight.detach(), atol=1e-4)
    with client.weights("dlrm-example").open() as held:
        for name, expected in model.state_dict().items():
            if not name.startswith("bags."):
                torch.testing.assert_close(held.tensors[name], expected, atol=1e-4, rtol=0)


def test_readers_have_what_the_trainer_published(cluster):
    printed = run(cluster, "examples/weights.py")
    published = dict(re.findall(r"published version (\d+): loss (\S+)", printed))
    read = re.findall(r"(\S+) has version (\d+): loss (\S+)", printed)
    assert len(published) == 5
    assert all(published[version] == loss for _, version, loss in read)
    assert {url for url, version, _ in read if version == max(published, key=int)} == set(cluster.urls[::2])


def test_the_programs_of_the_readme_and_the_manual(cluster, tmp_path):
    pages = (ROOT / "README.md").read_text() + (ROOT / "docs/python.md").read_text()
    programs = re.findall(r"^```python\n(.*?)^```", pages, re.M | re.S)
    alone = [program for program in programs if "init_process_group" not in program]
    assert len(alone) == len(programs) - 1 > 3
    assert "(2, 8)" in run(cluster, "-c", "\n".join(alone), cwd=tmp_path)


def test_a_wheel_and_a_git_url_install_and_run_outside_the_checkout(cluster, tmp_path):
    pip = ["-m", "pip", "--disable-pip-version-check"]
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    run(cluster, *pip, "wheel", *offline, "--wheel-dir", tmp_path, ROOT / "python")
    sources = {"wheel": next(tmp_path.glob("hcomd-*.whl")), "git": f"git+{ROOT.as_uri()}#subdirectory=python"}
    for name, source in sources.items():
        run(cluster, *pip, "install", *offline, "--target", tmp_path / name, source, path="")
        assert (tmp_path / name / "hcomd/py.typed").exists()
        program = "import hcomd; print(hcomd.__file__, len(hcomd.Client().cluster()['ranks']))"
        printed = run(cluster, "-c", program, cwd="/", path=tmp_path / name)
        assert printed == f"{tmp_path / name}/hcomd/__init__.py 3\n"

    # It never imports hcomd, so only the installed entry point can give torch the backend.
    script = re.search(
        r"^```python\n([^`]*init_process_group.*?)^```", (ROOT / "docs/python.md").read_text(), re.M | re.S
    )
    assert "import hcomd" not in script[1]
    (tmp_path / "train.py").write_text(script[1])
    assert torchrun(cluster, "train.py", cwd=tmp_path, path=tmp_path / "wheel").count("[3.0, 3.0]") == 2
