"""Which tests each of `--quick`, the usual run and `--all` takes."""

from fnmatch import fnmatchcase

QUICK_IN_A_BROWSER = {"test_models_in_page", "test_session_in_page", "test_tasks_in_page"}
SLOW_IN_CPYTHON = {
    # These install packages or write whole sites.
    *("test_command_line", "test_derived_files", "test_hosting", "test_hub", "test_packages", "test_set_up"),
    "test_written_folders",
    # These are campaigns.
    *("test_bad_files", "test_derivatives", "test_half_precision", "test_large_graphs", "test_layers"),
    *("test_narrowing", "test_onnx_operators", "test_other_targets", "test_save", "test_save_options"),
    "test_vectors",
    # These run large models on NumPy.
    *(
        "test_field",
        "test_landmarks",
        "test_models",
        "test_resnet",
        "test_speech",
        "test_tiles",
        "test_tracking",
    ),
}

VARIANTS = {
    "test_commands": [
        "micropip_installs_the_wheel[after*",
        "the_wheel_has_all_*",
        "doctor",
        "exec_with_packages",
        "exec_ends_when_python_dies[def*",
        "exec_stops_a_script_when_asked_and_keeps_its_files[await*",
    ],
    "test_demos": ["faces[NumPy]", "hands[WebNN]", "blur[NumPy]", "objects[WebNN]"],
    "test_devices": ["the_gpt_page_*"],
    "test_dropping_in_page": ["nothing_is_left_*-webgpu]"],
    "test_export": ["pictures[NumPy]"],
    "test_exported_anywhere": ["a_bundler_*split]"],
    "test_exported_classifiers": ["*WebNN*"],
    "test_exported_detectors": ["*WebNN*"],
    "test_exported_landmarks": ["*gestures-WebNN]", "*poses-WebNN]", "*search-*", "*movenet-*"],
    "test_exported_models": [
        "signatures_share_*[webgpu]",
        "with_no_python[*/mobilenet*",
        "with_no_python[*/tiny*",
    ],
    "test_exported_other_browsers": [
        f"*-{kind}]"
        for kind in ("classification", "detection", "instances", "depth", "segmentation", "text", "entities")
    ],
    "test_exported_segmenters": ["*WebNN*"],
    "test_gpu_trial": ["python_in_firefox*", "an_exports_state_*"],
    "test_isolation": ["the_fixtures", "*[standard]"],
    "test_keeping": ["*[SIGINT]", "*[SIGTERM]", "*[SIGKILL]", "*[waiting]"],
    "test_kinds_in_commands": ["the_commands_for_tensors_*[selfie*", "the_commands_for_tensors_*[face*"],
    "test_large_graphs": ["*[many_*"],
    "test_long_runs": ["memory_is_flat*-numpy]", "memory_is_flat*-webgpu]", "an_exported_*[WebNN]"],
    "test_notebooks": ["train_and_fine_tune[NumPy]", "nginx_serves_the_demos_*"],
    "test_onnx_cases_in_page": ["what_those_leave_out_*[webgpu]"],
    "test_onnx_files": ["*-webgpu]"],
    "test_other_browsers": ["a_model_agrees_*-m*", "an_export[*/m*", "an_export[*/ssd*", "a_demo_*[WebKit]"],
    "test_photos": ["*[heeding]"],
    "test_playground": ["the_playground[NumPy]"],
    "test_publishing": ["vite_with_the_folder_as_a_package", "an_export_with_python_*"],
    "test_training_in_page": ["the_gpt_example"],
    "test_webgpu": ["a_compiled_step_*[gpt]", "a_language_model_*int4*"],
}
"""Slow tests, most of which repeat another with a second browser, backend, model or tool. `*` is any text."""


def is_variant(module, name):
    return any(fnmatchcase(name, "test_" + each.replace("[", "[[]")) for each in VARIANTS.get(module, ()))
