"""What an online experiment needs in the browser: the runtime for the face models, and jsPsych."""

from gazelab.models.catalog import FACE_MESH, Model, NpmPackages

_NPM = NpmPackages(client="deno==2.9.9")


def _runtime(member: str, sha256: str) -> Model:
    return Model(_NPM, member, sha256, "Apache-2.0", "runs the face models in a browser")


def _jspsych(member: str, sha256: str) -> Model:
    return Model(_NPM, member, sha256, "MIT", "runs an experiment in a browser")


# By their names in an experiment's folder.
BROWSER_FILES = {
    "litert/index.js": _runtime(
        "@litertjs/core/2.5.3/dist/index.js",
        "e7daccc3a31eef890848a737ccb863ded5f046a6b40c3fdc0556495adeb5d9b3",
    ),
    "litert/wasm-utils.js": _runtime(
        "@litertjs/wasm-utils/2.5.3/dist/index.js",
        "e0e20bc28ab001ac732cf40d15b6eebd24fb0deaeb95eeba5100f51eebf015f2",
    ),
    "litert/litert_wasm_internal.js": _runtime(
        "@litertjs/core/2.5.3/wasm/litert_wasm_internal.js",
        "68efb69f770e3f76aff36a377de629ca496c131b86ac0f0f4b592a1543a898eb",
    ),
    "litert/litert_wasm_internal.wasm": _runtime(
        "@litertjs/core/2.5.3/wasm/litert_wasm_internal.wasm",
        "7280cf4471774867e385e6c3cd53e2b45e2975b80fea338fff4ef359b0865614",
    ),
    "litert/litert_wasm_compat_internal.js": _runtime(
        "@litertjs/core/2.5.3/wasm/litert_wasm_compat_internal.js",
        "4d8f894b7883654fd6e8439730aa41e79ceaab7d19184fc4f1f0b0f1a2a2c8a5",
    ),
    "litert/litert_wasm_compat_internal.wasm": _runtime(
        "@litertjs/core/2.5.3/wasm/litert_wasm_compat_internal.wasm",
        "5255c8ad06eabdbd2522cdebf6b22fc10faf74625c23a49b9e072570cd1fa41c",
    ),
    "jspsych/jspsych.js": _jspsych(
        "jspsych/8.3.0/dist/index.browser.min.js",
        "b58c69e607f2ddbd282f2daec43d882cac18d9e3efdad816215b818d1406d6ce",
    ),
    "jspsych/jspsych.css": _jspsych(
        "jspsych/8.3.0/css/jspsych.css",
        "c12a72534d1676abd0e6a78c5040a78deae5798ee646284290d3be465291a3a4",
    ),
    "jspsych/extension-webgazer.js": _jspsych(
        "@jspsych/extension-webgazer/1.2.0/dist/index.browser.min.js",
        "1fa36b1a20ad9f7b60f9affe7d6764f04514ddffebeceeecb4bfaebae504adc2",
    ),
    "jspsych/plugin-webgazer-init-camera.js": _jspsych(
        "@jspsych/plugin-webgazer-init-camera/2.1.0/dist/index.browser.min.js",
        "e0c01f6429a26d485350b183b58664e432d10023313f2bd83543026b80e1dba9",
    ),
    "jspsych/plugin-webgazer-calibrate.js": _jspsych(
        "@jspsych/plugin-webgazer-calibrate/2.1.0/dist/index.browser.min.js",
        "b1c52880ff11744eb61f3c1c283fbca9f8264f140be79b18ab826d7dc8431c00",
    ),
    "jspsych/plugin-webgazer-validate.js": _jspsych(
        "@jspsych/plugin-webgazer-validate/2.1.0/dist/index.browser.min.js",
        "946267e1073cb25c49b5e0a324600c9bb3b2dd19f2b701aadab9dfb5ff77ab90",
    ),
    "jspsych/plugin-html-button-response.js": _jspsych(
        "@jspsych/plugin-html-button-response/2.1.0/dist/index.browser.min.js",
        "d4df2ebfd7dfac1451198dcb2b3ea45ad810eda7aa24e45e6851e1b531cbf0c9",
    ),
    "jspsych/plugin-html-keyboard-response.js": _jspsych(
        "@jspsych/plugin-html-keyboard-response/2.2.0/dist/index.browser.min.js",
        "f3f127aab754316df5b91b550df3b996b914f8ff2032af25961f29ec9221af01",
    ),
    "jspsych/plugin-image-keyboard-response.js": _jspsych(
        "@jspsych/plugin-image-keyboard-response/2.2.0/dist/index.browser.min.js",
        "7f05e7baa9d1b3bb898b8156cba00160821d8d3cf872c11dd16faa3d9b8e451c",
    ),
    "jspsych/plugin-preload.js": _jspsych(
        "@jspsych/plugin-preload/2.1.0/dist/index.browser.min.js",
        "57bc73acd351c42f73069611acaff8f65fb4c1d5754af7d6f9657051ce8dee66",
    ),
    "jspsych/plugin-fullscreen.js": _jspsych(
        "@jspsych/plugin-fullscreen/2.1.0/dist/index.browser.min.js",
        "c1be839ab496a5241f5df56a73e72ce0a5feae95b50033af1d14cf0367336354",
    ),
    "APACHE-2.0.txt": Model(
        FACE_MESH.source,
        "mediapipe-0.10.21.dist-info/LICENSE",
        "8707eef0533987efc5b155d64761eeb6e20793f50b9bd1a68dad1cf4719d0ed8",
        "Apache-2.0",
        "goes with the face models to a web host",
    ),
}
ONLINE_CATALOG = tuple(BROWSER_FILES.values())
