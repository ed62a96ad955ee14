"""Train DeepLabCut 3 on LSP 1-500, and predict 1001-2000. `peer.py` runs this in its environment.

    python deeplabcut_peer.py LSP WORK EPOCHS
    python deeplabcut_peer.py LSP WORK predict

It writes `epoch-N.csv` for four snapshots, and `seconds.json` with the CPU time up to each.
`predict` only writes `last.csv`, with the last snapshot of an earlier training.
"""

import json
import logging
import re
import shutil
import sys
import time
from pathlib import Path

import cv2
import deeplabcut
import numpy as np
import pandas as pd
import torch
from deeplabcut.pose_estimation_pytorch.models.backbones import ResNet
from scipy.io import loadmat

LEG, ARM = ["ankle", "knee", "hip"], ["wrist", "elbow", "shoulder"]
JOINTS = [
    *(f"right_{joint}" for joint in LEG),
    *(f"left_{joint}" for joint in LEG[::-1]),
    *(f"right_{joint}" for joint in ARM),
    *(f"left_{joint}" for joint in ARM[::-1]),
    *("neck", "head_top"),
]
PAIRS = [[0, 5], [1, 4], [2, 3], [6, 11], [7, 10], [8, 9]]
SNAPSHOTS = 4


def make_project(lsp, work):
    video = cv2.VideoWriter(str(work / "lsp.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 1, (64, 64))
    video.write(np.zeros((64, 64, 3), np.uint8))  # a new project needs a video
    video.release()
    config = Path(deeplabcut.create_new_project("lsp", "lsp", [work / "lsp.avi"], work, True))
    changes = {"bodyparts": JOINTS, "skeleton": [], "TrainingFraction": [0.9]}
    deeplabcut.auxiliaryfunctions.edit_config(config, changes)
    folder = config.parent / "labeled-data" / "lsp"
    names = [f"im{number:04}.jpg" for number in range(1, 501)]
    for name in names:
        shutil.copy(lsp / "images" / name, folder)
    labels = pd.DataFrame(
        loadmat(lsp / "joints.mat")["joints"][:2, :, :500].T.reshape(500, -1) - 1,
        pd.MultiIndex.from_product([["labeled-data"], ["lsp"], names]),
        pd.MultiIndex.from_product(
            [["lsp"], JOINTS, ["x", "y"]], names=["scorer", "bodyparts", "coords"]
        ),
    )
    labels.to_hdf(folder / "CollectedData_lsp.h5", key="df_with_missing")
    deeplabcut.create_training_dataset(
        config,
        Shuffles=[1],
        userfeedback=False,
        trainIndices=[[row for row in range(500) if row % 10]],
        testIndices=[list(range(0, 500, 10))],
        net_type="resnet_50",
    )
    return config


def train(config, epochs):
    seconds = {}

    def clock(record):
        if epoch := re.match(r"Epoch (\d+)/", record.getMessage()):
            seconds[int(epoch[1])] = round(time.process_time(), 1)
        return True

    logging.getLogger().addFilter(clock)
    deeplabcut.pose_estimation_pytorch.train_network(
        config,
        device="cpu",
        epochs=epochs,
        save_epochs=max(1, epochs // SNAPSHOTS),
        pytorch_cfg_updates={
            "model.backbone.model_name": "resnet50.a1_in1k",
            "data.train.crop_sampling.width": 144,
            "data.train.crop_sampling.height": 192,
            "data.train.affine.scaling": [0.75, 1.25],
            "data.train.hflip": {"p": 0.5, "symmetries": PAIRS},
            "runner.eval_interval": epochs,
            "runner.scheduler.params.milestones": [round(0.75 * epochs), round(0.92 * epochs)],
        },
    )
    return seconds


def predict(config, lsp, snapshot, file):
    images = [str(lsp / "images" / f"im{number}.jpg") for number in range(1001, 2001)]
    found = deeplabcut.pose_estimation_pytorch.analyze_images(
        config, images, output_dir=file.parent, snapshot_index=snapshot, progress_bar=False
    )
    rows = [
        (Path(image).name, joint, x, y)
        for image, result in found.items()
        for joint, (x, y, _) in zip(JOINTS, result["bodyparts"][0], strict=True)
    ]
    pd.DataFrame(rows, columns=["image", "joint", "x", "y"]).to_csv(file, index=False)


def main():
    lsp, work, epochs = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    features = torch.cpu.get_capabilities()
    native = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    # By itself it computes in fp32, and would get far less done where the processor has bf16.
    forward = torch.autocast("cpu", torch.bfloat16, enabled=native)(ResNet.forward)
    ResNet.forward = lambda self, x: forward(self, x.to(memory_format=torch.channels_last)).float()
    if epochs == "predict":
        predict(next(work.glob("*/config.yaml")), lsp, -1, work / "last.csv")
        return
    config, stride = make_project(lsp, work), max(1, int(epochs) // SNAPSHOTS)
    seconds, saved = train(config, int(epochs)), range(stride, int(epochs) + 1, stride)
    (work / "seconds.json").write_text(json.dumps({epoch: seconds[epoch] for epoch in saved}))
    for snapshot, epoch in enumerate(saved):
        predict(config, lsp, snapshot, work / f"epoch-{epoch}.csv")


if __name__ == "__main__":
    main()
