# Not part of any suite, since they download models and take minutes.

.PHONY: test-detr test-pretrained

test-detr: $(BUILD)/infeedd $(addprefix $(VENV)/has-,test torch accuracy)
	$(if $(DATA)$(INFEEDD_TEST_DATA),,$(error Name a folder of COCO's files, as in DATA=coco))
	$(PYTHON) tests/accuracy/detr.py "$${DATA:-$$INFEEDD_TEST_DATA/coco}" $(DETR_ARGS)

test-pretrained: $(BUILD)/infeedd $(addprefix $(VENV)/has-,test torch accuracy)
	$(if $(DATA)$(INFEEDD_TEST_DATA),,$(error Name a folder of class folders, as in DATA=imagenet/val))
	$(PYTHON) tests/accuracy/pretrained.py "$${DATA:-$$INFEEDD_TEST_DATA/imagenet256}" $(PRETRAINED_ARGS)
