"""Run as a script: a stand-in for ZeroGPU that forks a new worker for each call and pickles both ways."""

import json
import os
import pickle
import sys

from toy_page import Explorer

from playground import service
from playground.server.zero_gpu import ZeroGpuModels

calls = []


def gpu(duration):
    def decorate(function):
        def call(*arguments):
            calls.append(duration)
            sent, (reading, writing) = pickle.dumps(arguments), os.pipe()
            if (worker := os.fork()) == 0:
                try:
                    with open(writing, "wb") as pipe:
                        pickle.dump(function(*pickle.loads(sent)), pipe)
                finally:
                    os._exit(0)
            os.close(writing)
            with open(reading, "rb") as pipe:
                result = pickle.load(pipe)
            os.waitpid(worker, 0)
            return result

        return call

    return decorate


if __name__ == "__main__":
    models, results = ZeroGpuModels(gpu, device="cpu"), []
    *scenarios, stepped = json.loads(sys.argv[1])
    for scenario in scenarios:
        trace = service.run(models, scenario)
        results.append([trace.text, len(calls), trace.model_passes])
    page = Explorer(models, **stepped)
    while not page.paint("step").done:
        pass
    print(json.dumps([*results, [page.view["tokens"], len(calls)]]))
