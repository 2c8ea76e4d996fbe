PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint format generated benchmarks

demo: .venv/train.installed
	rm -rf demo
	$(BIN)/cnngen sample demo/data
	$(BIN)/cnngen render examples/classification.toml -o demo/project
	$(BIN)/python demo/project/train.py --data demo/data --out demo/run --epochs 5
	$(BIN)/python demo/project/predict.py demo/run/best.pt demo/data/circle/000.png demo/data/square/001.png

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/dev.installed
	$(BIN)/black --check --quiet .
	$(BIN)/ruff check --quiet .
	$(BIN)/mypy

format: .venv/dev.installed
	$(BIN)/ruff check --quiet --fix-only --exclude generated .
	$(BIN)/black --quiet --extend-exclude ^/generated/ .

generated: .venv/dev.installed
	$(BIN)/python -m tests.golden
	$(BIN)/python -m cnngen.reference.tables docs/spec.md

.venv/%.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

# DATA holds cifar10/, flowers/, elpv/, camvid/, bccd/, aquarium/, chase/, ucr/ and hippocampus/.
# A GPU is used where there is one.
benchmarks: .venv/dev.installed
	$(BIN)/python benchmarks/interfaces.py $(DATA)
	$(BIN)/python benchmarks/training.py $(DATA) --all
	$(BIN)/python benchmarks/prediction.py $(DATA)/cifar10
	$(BIN)/python benchmarks/prediction.py $(DATA)/flowers standard-224 resnet18-224 --photos --count 200 --rounds 1
	$(BIN)/python benchmarks/growth.py
	$(BIN)/python benchmarks/journeys.py
	$(BIN)/python benchmarks/kinds.py $(DATA) --rounds 3
	$(BIN)/python benchmarks/models.py
	$(BIN)/python benchmarks/scale.py $(DATA)
	$(BIN)/python benchmarks/quality.py $(DATA)
	$(BIN)/python benchmarks/defaults.py $(DATA)
