# The recipes of docs/recipes.md, each against the command line's answers.
RECIPES_VENV ?= $(BUILD)/venv-recipes

$(BUILD)/venv-recipes/ready: tests/recipes/requirements.txt | $(UV)
	python3 -m venv --without-pip $(@D)
	$(UV) pip install --quiet --native-tls --python $(@D)/bin/python --requirement $<
	touch $@

.PHONY: test-recipes
test-recipes: deps-build
	$(MAKE) -j$(JOBS) --output-sync=target deps-recipes $(filter $(BUILD)/%,$(RECIPES_VENV)/ready) all python
	$(call PYTEST_IN,$(RECIPES_VENV)) tests/recipes/check_recipes.py
