"""client.py ADDRESS MODEL REQUESTS.npz OUTPUT: send each row as one request, all at once.

It learns the names and types from the server, and prints the answers as JSON.
"""

import json
import sys

import numpy as np
import tritonclient.http as http

address, model, file, ranked = sys.argv[1:]
rows = np.load(file)
client = http.InferenceServerClient(address, concurrency=16)
metadata = client.get_model_metadata(model)


def request(number):
    inputs = []
    for tensor in metadata["inputs"]:
        value = rows[tensor["name"]][number]
        inputs.append(http.InferInput(tensor["name"], value.shape, tensor["datatype"]))
        inputs[-1].set_data_from_numpy(value)
    return inputs


count = len(rows[metadata["inputs"][0]["name"]])
results = [
    call.get_result() for call in [client.async_infer(model, request(n)) for n in range(count)]
]
statistics = client.get_inference_statistics(model)["model_stats"][0]
classes = [http.InferRequestedOutput(ranked, class_count=1)]
best = [client.infer(model, request(n), outputs=classes).as_numpy(ranked) for n in range(count)]
names = [tensor["name"] for tensor in metadata["outputs"]]
found = {
    "outputs": {name: [one.as_numpy(name).tolist() for one in results] for name in names},
    "classes": [one.item().decode() for one in best],
    "executions": statistics["execution_count"],
}
print(json.dumps(found))
