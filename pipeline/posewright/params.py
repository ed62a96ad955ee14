"""Every parameter, with its default, range and meaning."""

import re
import zoneinfo
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic_core import PydanticCustomError

from posewright.presets import RECIPES

Auto = Literal["auto"]
Recipe = Literal["default", "supervised", "semi", "weak", "weakc"]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )


Name = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]


class SkeletonParams(Section):
    joints: tuple[Name, ...] | None = Field(default=None, min_length=1)
    """The joints to learn, such as [nose, tail]; null takes all that are labelled."""
    edges: tuple[tuple[Name, Name], ...] | None = None
    """The limbs, such as [[nose, tail]]; null takes the data's."""
    pairs: tuple[tuple[Name, Name], ...] | None = None
    """Each [left, right]; null takes them from the data and the names, and [] never mirrors."""


class GuardParams(Section):
    copies: bool = True
    """Keep altered copies of test and validation images out of training."""
    videos: bool = True
    """Keep the frames of one video on one side of each split."""


class FrameParams(Section):
    per_pose: int = Field(default=60, ge=1, le=100_000)
    """At most this many frames are taken from the holds of each pose."""
    per_video: int = Field(default=100, ge=1, le=10_000)
    """`add` takes at most this many varied frames from a video."""


class SubjectParams(Section):
    finder: Auto | Literal["quick", "people", "animals", "learned", "whole"] = "auto"
    """Without a box: the detector's people or animals, a learned finder, or the whole image.
    quick is auto, but takes the whole image wherever the labelled subjects fill theirs."""
    detector: str = "facebook/detr-resnet-50"
    """A DETR with COCO's classes: its name on the Hugging Face hub, or a local folder."""
    side: int = Field(default=512, ge=64, le=1344)
    """It sees at most as many pixels as a square of this side. Fewer miss small subjects."""


class EncoderParams(Section):
    name: str = "timm/vit_base_patch14_dinov2.lvd142m"
    """A timm vision transformer on the Hugging Face hub."""
    weights: str | None = None
    """A local safetensors file to use in place of the download."""
    image_size: int = Field(default=280, ge=56, le=1024)
    """Side of the square view, in pixels; a multiple of the patch size."""
    blocks: tuple[int, ...] = Field(default=(10, 12), min_length=1)
    """The transformer blocks, from 1, whose tokens the head reads."""


class FeatureParams(Section):
    views: int = Field(default=12, ge=2, le=256)
    """Views of each labelled sample that are encoded once and cached."""
    pool_views: int = Field(default=6, ge=2, le=256)
    """The same for a weak or unlabelled sample, which gets no more than `views`. A large pool
    gets fewer, down to 4, to have 24,000 in all."""
    tokens: Auto | Annotated[int, Field(ge=4)] = "auto"
    """Tokens of a view that are encoded; auto takes what the usual labelled subject covers."""
    cache_gb: float = Field(default=20.0, gt=0)
    """Cap on the cache. Above it each image gets fewer views."""


class HeadParams(Section):
    kind: Literal["heatmap", "tree"] = "heatmap"
    """heatmap attends to the whole body; tree scores each joint locally, and adds springs."""
    springs: float = Field(default=0.3, ge=0, le=10)
    """tree: the weight of the springs, against the joints' own scores."""
    stages: int = Field(default=2, ge=1, le=8)
    """Stages; each refines the heatmaps of the one before."""
    width: int = Field(default=128, ge=64, le=1024, multiple_of=64)
    """Channels of each stage."""


class TrainingParams(Section):
    steps: int = Field(default=2200, ge=1)
    """Optimiser steps of the initial model."""
    passes: int = Field(default=30, ge=1)
    """No model does more steps than show it each view this often, so small projects end sooner."""
    batch_size: int = Field(default=16, ge=1, le=4096)
    """Views in a step."""
    learning_rate: float = Field(default=8e-3, gt=0, le=1)
    """Peak of the one-cycle schedule."""
    weight_decay: float = Field(default=0.2, ge=0, le=1)
    """Decoupled, as in AdamW."""
    pseudo_share: float = Field(default=0.75, gt=0, le=1)
    """Pseudo-labels get their share of each batch by number, but no more than this."""
    dropout: float = Field(default=0.1, ge=0, lt=1)
    """Share of the encoder's channels, and of its tokens, hidden in each view."""


class RetrainingParams(Section):
    steps: int = Field(default=550, ge=1)
    """Steps that each round goes on training the general model."""
    stop: Auto | bool = "auto"
    """End the loop after a round that does not raise the area under validation's PCK curve."""


class FinalParams(Section):
    steps: int = Field(default=4200, ge=1)
    """Steps of the final model, counting those of the initial model and of the rounds."""
    blocks: int = Field(default=0, ge=0, le=64)
    """This many of the encoder's last blocks are then fine-tuned with it, on new views."""
    block_steps: int = Field(default=250, ge=1)
    """Steps of that fine-tuning."""
    block_rate: float = Field(default=5e-5, gt=0, le=1)
    """Peak learning rate of those blocks."""


class StudentParams(Section):
    backbone: str = "timm/convnext_atto.d2_in1k"
    """A timm convolutional network on the Hugging Face hub."""
    weights: str | None = None
    """A local safetensors file to use in place of the download."""
    image_size: int = Field(default=160, ge=64, le=1024, multiple_of=32)
    """Side of the square that it sees, in pixels."""
    stages: int = Field(default=2, ge=1, le=8)
    """Of its head."""
    steps: int = Field(default=8000, ge=1)
    """Optimiser steps; a small project does fewer."""
    batch_size: int = Field(default=16, ge=2, le=4096)
    """Views in a step."""
    learning_rate: float = Field(default=4e-3, gt=0, le=1)
    """Peak for the head."""
    backbone_rate: float = Field(default=1e-3, gt=0, le=1)
    """Peak for the backbone."""


class ActionParams(Section):
    models: Auto | Literal["always", "validated", "never"] = "auto"
    """Use action models: always, never, or where validated as better than the general one."""
    min_labels: int = Field(default=10, ge=1)
    """An action with fewer labelled training samples uses the general model."""
    steps: int = Field(default=25, ge=1)
    """Steps of fine-tuning for each action."""
    learning_rate: float = Field(default=2e-4, gt=0, le=1)
    """Peak learning rate of that fine-tuning."""


class ClassifierParams(Section):
    network: Literal["encoder", "cnn", "light", "alexnet", "vgg16"] = "encoder"
    """encoder is a linear layer on its tokens; the others learn from scratch, as Kutálek's do."""
    pose: Auto | bool = "auto"
    """encoder: also read the initial model's pose; auto does where that helps on validation."""
    mirror: Auto | bool = "auto"
    """A mirror image shows the same action; auto is true, unless the encoder validates worse so."""
    samples: int = Field(default=20_000, ge=2)
    """It learns from at most this many, shared evenly among the actions."""
    loss: Literal["sigmoid", "softmax"] = "sigmoid"
    """From scratch: binary or categorical cross-entropy."""
    epochs: int = Field(default=60, ge=1, le=10_000)
    """From scratch: passes over the training samples."""
    learning_rate: float = Field(default=1e-3, gt=0, le=1)
    """From scratch: peak of the one-cycle schedule."""
    crop: float = Field(default=0.7, ge=0.1, le=1)
    """From scratch: the share of each side that a central crop keeps."""
    crop_chance: float = Field(default=0.5, ge=0, le=1)
    """From scratch: how often an image is cropped so."""


class TagParams(Section):
    automatic: bool = True
    """The classifier tags the pool's untagged samples, where it is confident."""
    precision: float = Field(default=0.9, ge=0, lt=1)
    """The share of those tags that should be right, as measured on validation."""


class HighlightParams(Section):
    min_seconds: float = Field(default=0.8, ge=0, le=3600)
    """A pose is held if the subject is still for this long."""
    strictness: float = Field(default=0.05, ge=0, le=1)
    """A pose is unknown if it scores lower than all but this share of the validation samples."""


class CandidateParams(Section):
    views: int = Field(default=4, ge=1, le=256)
    """Views whose heatmaps are averaged before the search."""
    peaks: int = Field(default=3, ge=1, le=20)
    """Local maxima taken from each joint's heatmap in each stage."""
    min_peak: float = Field(default=0.02, ge=0, le=1)
    """The loose threshold: the probability that a second-best maximum must hold."""
    per_sample: int = Field(default=10, ge=1, le=1000)
    """The search keeps this many of the best combinations."""


class SelectionParams(Section):
    method: Auto | Literal["learned", "svm"] = "auto"
    """learned keeps single joints; svm, the paper's selector, keeps whole poses."""
    precision: float = Field(default=0.97, ge=0.5, lt=1)
    """learned: the share of the kept joints that should be right, by PCK@0.2."""
    epsilon: float = Field(default=0.7, ge=0, le=2)
    """svm: how far the joints of a positive may be shifted, in limb lengths."""
    jitters: int = Field(default=5, ge=0, le=100)
    """svm: shifted copies of each positive."""
    backgrounds: int = Field(default=150, ge=1)
    """svm: at most this many backgrounds give the negatives."""
    svm_c: float = Field(default=0.01, gt=0)
    """svm: the penalty on margin violations."""


class ClusteringParams(Section):
    accept: Auto | bool = "auto"
    """In later rounds, also accept the poses outside outlier clusters."""
    after_round: int = Field(default=2, ge=1)
    """The last round in which the selector alone decides, if clusters accept poses."""
    alpha: float = Field(default=1 / 3, gt=0)
    """Concentration of the Dirichlet process, and alpha of the outlier test."""
    dimensions: int = Field(default=6, ge=2, le=100)
    """Principal components of the pose feature that are clustered."""
    max_clusters: int = Field(default=20, ge=1, le=1000)
    """Truncation of the Dirichlet process, for each action."""
    small: int = Field(default=3, ge=1)
    """Only a cluster of at most this many poses can be an outlier."""


class BudgetParams(Section):
    minutes: Annotated[float, Field(gt=0)] | None = None
    """A run from nothing should take at most this long, with fewer steps and views if need be."""
    effort: Auto | Annotated[float, Field(gt=0, le=1)] = "auto"
    """The share of the steps that is done; auto takes what `minutes` allows on this machine."""


class PromotionParams(Section):
    tolerance: float = Field(default=0, ge=0, le=100)
    """Points of validation PCK by which a new model may be worse, and still be served."""
    commit: bool = True
    """Commit the project's own files to git whenever another model is served."""


class ScheduleParams(Section):
    cron: str | None = None
    """When Dagster retrains, if anything has changed, such as "0 3 * * *"; null for never."""
    timezone: str = "UTC"
    """Of `cron`, such as Europe/Prague."""

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str | None) -> str | None:
        if cron is None:
            return None
        from croniter import croniter

        if len(cron.split()) != 5 or not croniter.is_valid(cron, strict=True):
            raise PydanticCustomError("cron", "minute, hour, day, month and weekday, as 0 3 * * *")
        return " ".join(cron.split())

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            return zoneinfo.ZoneInfo(name).key
        except KeyError, ValueError, OSError:
            raise PydanticCustomError("zone", "an IANA time zone, such as Europe/Prague") from None


class InboxParams(Section):
    settle_seconds: float = Field(default=30, ge=0, le=86400)
    """A folder of the inbox is whole once nothing in it has been written to for this long."""


class ComputeParams(Section):
    device: Auto | Literal["cpu", "cuda"] = "auto"
    """auto takes CUDA where there is one."""
    precision: Auto | Literal["fp32", "bf16", "fp16"] = "auto"
    """auto takes the fastest that the hardware has natively."""
    threads: Auto | Annotated[int, Field(ge=1, le=1024)] = "auto"
    """CPU threads; auto leaves it to PyTorch."""
    devices: int = Field(default=1, ge=1, le=64)
    """GPUs, or CPU processes, that share each batch in fine-tuning blocks and in distilling."""
    broker: str | None = None
    """A Redis, such as redis://HOST:6379/0, to hand shards to workers; null works alone."""
    patience: float = Field(default=120, ge=1, le=86400)
    """A shard that a worker has not finished in this many seconds is given to another too."""

    @field_validator("broker")
    @classmethod
    def _without_password(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"rediss?://[\w.:\[\]-]+(/\d*)?", url):
            raise PydanticCustomError(
                "broker", "as redis://HOST:6379/0, with any password in POSEWRIGHT_BROKER_PASSWORD"
            )
        return url


class RenderParams(Section):
    labelled: int = Field(default=40, ge=2)
    """Figures with a pose."""
    weak: int = Field(default=320, ge=0)
    """Figures with an action tag only."""
    test: int = Field(default=120, ge=0)
    """Figures for the report."""


class Params(Section):
    version: Literal[1] = 1
    """Format of this file."""
    recipe: Recipe = "default"
    """default, supervised, or the paper's semi, weak or weakc. It fills in max_rounds,
    actions.models, selection.method, clustering.accept and retraining.stop where they are auto."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds training, jitter and clustering."""
    max_rounds: Auto | Annotated[int, Field(ge=0, le=50)] = "auto"
    """Rounds in the graph. Those after convergence pass their inputs through."""
    skeleton: SkeletonParams = SkeletonParams()
    guard: GuardParams = GuardParams()
    frames: FrameParams = FrameParams()
    subjects: SubjectParams = SubjectParams()
    encoder: EncoderParams = EncoderParams()
    features: FeatureParams = FeatureParams()
    head: HeadParams = HeadParams()
    training: TrainingParams = TrainingParams()
    actions: ActionParams = ActionParams()
    classifier: ClassifierParams = ClassifierParams()
    tags: TagParams = TagParams()
    highlights: HighlightParams = HighlightParams()
    candidates: CandidateParams = CandidateParams()
    selection: SelectionParams = SelectionParams()
    clustering: ClusteringParams = ClusteringParams()
    retraining: RetrainingParams = RetrainingParams()
    final: FinalParams = FinalParams()
    student: StudentParams = StudentParams()
    budget: BudgetParams = BudgetParams()
    promotion: PromotionParams = PromotionParams()
    schedule: ScheduleParams = ScheduleParams()
    inbox: InboxParams = InboxParams()
    compute: ComputeParams = ComputeParams()
    render: RenderParams | None = None
    """If given, the project renders the demo's figures in place of taking data from `add`."""

    def resolved(self) -> Self:
        """These parameters with the recipe's value in place of each `auto` that it decides."""
        values = self.model_dump()
        for key, value in RECIPES[self.recipe].items():
            section, name = locate(values, key)
            if section[name] == "auto":
                section[name] = value
        return self.model_validate(values)


def locate(values: dict[str, Any], key: str) -> tuple[dict[str, Any], str]:
    """The mapping that holds the dotted `key`, made if need be, and the key's last part."""
    *sections, name = key.split(".")
    for section in sections:
        if not isinstance(values.get(section), dict):
            values[section] = {}
        values = values[section]
    return values, name
