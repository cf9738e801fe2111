# The recipes of docs/recipes.md against the command line's answers, and the manual's code samples.
RECIPES_VENV ?= $(BUILD)/venv-recipes

$(BUILD)/venv-recipes/ready: tests/recipes/requirements.txt | $(UV)
	python3 -m venv --without-pip $(@D)
	$(UV) pip install --quiet --native-tls --python $(@D)/bin/python --requirement $<
	touch $@

# Downloads take most of the time, so the two checks and their installs all run side by side.
.PHONY: test-recipes deps-recipes check-recipes check-samples
test-recipes: deps
	$(MAKE) -j$(JOBS) all python
	$(MAKE) -j3 --output-sync=target check-recipes check-samples

deps-recipes:
	@$(MAKE) --no-print-directory deps PACKAGES='golang-go openjdk-17-jdk-headless libjna-java'

check-recipes: all python deps-recipes $(filter $(BUILD)/%,$(RECIPES_VENV)/ready)
	$(call PYTEST_IN,$(RECIPES_VENV)) tests/recipes/check_recipes.py

check-samples: all python $(VENV_READY)
	$(call PYTEST_IN,$(VENV)) -rs tests/manual/check_samples.py
