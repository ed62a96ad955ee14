version: 1                # Format of this file.
recipe: default           # default, supervised, or the paper's semi, weak or weakc. It fills in max_rounds, actions.models, selection.method, clustering.accept and retraining.stop where they are auto.
seed: 0                   # Seeds training, jitter and clustering.
max_rounds: auto          # Rounds in the graph. Those after convergence pass their inputs through.

skeleton:
  joints: null            # The joints to learn, such as [nose, tail]; null takes all that are labelled.
  edges: null             # The limbs, such as [[nose, tail]]; null takes the data's.
  pairs: null             # Each [left, right]; null takes them from the data and the names, and [] never mirrors.

guard:
  copies: true            # Keep altered copies of test and validation images out of training.
  videos: true            # Keep the frames of one video on one side of each split.

frames:
  per_pose: 60            # At most this many frames are taken from the holds of each pose.
  per_video: 100          # `add` takes at most this many varied frames from a video.

subjects:
  finder: whole           # Without a box: the detector's people or animals, a learned finder, or the whole image. quick is auto, but takes the whole image wherever the labelled subjects fill theirs.
  detector: facebook/detr-resnet-50 # A DETR with COCO's classes: its name on the Hugging Face hub, or a local folder.
  side: 512               # It sees at most as many pixels as a square of this side. Fewer miss small subjects.

encoder:
  name: timm/vit_small_patch14_dinov2.lvd142m # A timm vision transformer on the Hugging Face hub.
  weights: null           # A local safetensors file to use in place of the download.
  image_size: 126         # Side of the square view, in pixels; a multiple of the patch size.
  blocks: [10, 12]        # The transformer blocks, from 1, whose tokens the head reads.

features:
  views: 12               # Views of each labelled sample that are encoded once and cached.
  pool_views: 6           # The same for a weak or unlabelled sample, which gets no more than `views`. A large pool gets fewer, down to 4, to have 24,000 in all.
  tokens: auto            # Tokens of a view that are encoded; auto takes what the usual labelled subject covers.
  cache_gb: 20.0          # Cap on the cache. Above it each image gets fewer views.

head:
  kind: heatmap           # heatmap attends to the whole body; tree scores each joint locally, and adds springs.
  springs: 0.3            # tree: the weight of the springs, against the joints' own scores.
  stages: 2               # Stages; each refines the heatmaps of the one before.
  width: 128              # Channels of each stage.

training:
  steps: 600              # Optimiser steps of the initial model.
  passes: 30              # No model does more steps than show it each view this often, so small projects end sooner.
  batch_size: 16          # Views in a step.
  learning_rate: 0.008    # Peak of the one-cycle schedule.
  weight_decay: 0.2       # Decoupled, as in AdamW.
  pseudo_share: 0.75      # Pseudo-labels get their share of each batch by number, but no more than this.
  dropout: 0.1            # Share of the encoder's channels, and of its tokens, hidden in each view.

actions:
  models: auto            # Use action models: always, never, or where validated as better than the general one.
  min_labels: 5           # An action with fewer labelled training samples uses the general model.
  steps: 10               # Steps of fine-tuning for each action.
  learning_rate: 0.0002   # Peak learning rate of that fine-tuning.

classifier:
  network: encoder        # encoder is a linear layer on its tokens; the others learn from scratch, as Kutálek's do.
  pose: auto              # encoder: also read the initial model's pose; auto does where that helps on validation.
  mirror: auto            # A mirror image shows the same action; auto is true, unless the encoder validates worse so.
  samples: 20000          # It learns from at most this many, shared evenly among the actions.
  loss: sigmoid           # From scratch: binary or categorical cross-entropy.
  epochs: 60              # From scratch: passes over the training samples.
  learning_rate: 0.001    # From scratch: peak of the one-cycle schedule.
  crop: 0.7               # From scratch: the share of each side that a central crop keeps.
  crop_chance: 0.5        # From scratch: how often an image is cropped so.

tags:
  automatic: true         # The classifier tags the pool's untagged samples, where it is confident.
  precision: 0.9          # The share of those tags that should be right, as measured on validation.

highlights:
  min_seconds: 0.8        # A pose is held if the subject is still for this long.
  strictness: 0.05        # A pose is unknown if it scores lower than all but this share of the validation samples.

candidates:
  views: 4                # Views whose heatmaps are averaged before the search.
  peaks: 3                # Local maxima taken from each joint's heatmap in each stage.
  min_peak: 0.02          # The loose threshold: the probability that a second-best maximum must hold.
  per_sample: 10          # The search keeps this many of the best combinations.

selection:
  method: auto            # learned keeps single joints; svm, the paper's selector, keeps whole poses.
  precision: 0.9          # learned: the share of the kept joints that should be right, by PCK@0.2.
  epsilon: 0.7            # svm: how far the joints of a positive may be shifted, in limb lengths.
  jitters: 5              # svm: shifted copies of each positive.
  backgrounds: 150        # svm: at most this many backgrounds give the negatives.
  svm_c: 0.01             # svm: the penalty on margin violations.

clustering:
  accept: auto            # In later rounds, also accept the poses outside outlier clusters.
  after_round: 2          # The last round in which the selector alone decides, if clusters accept poses.
  alpha: 0.3333333333333333 # Concentration of the Dirichlet process, and alpha of the outlier test.
  dimensions: 6           # Principal components of the pose feature that are clustered.
  max_clusters: 20        # Truncation of the Dirichlet process, for each action.
  small: 3                # Only a cluster of at most this many poses can be an outlier.

retraining:
  steps: 300              # Steps that each round goes on training the general model.
  stop: auto              # End the loop after a round that does not raise the area under validation's PCK curve.

final:
  steps: 1600             # Steps of the final model, counting those of the initial model and of the rounds.
  blocks: 0               # This many of the encoder's last blocks are then fine-tuned with it, on new views.
  block_steps: 250        # Steps of that fine-tuning.
  block_rate: 5e-05       # Peak learning rate of those blocks.

student:
  backbone: timm/convnext_atto.d2_in1k # A timm convolutional network on the Hugging Face hub.
  weights: null           # A local safetensors file to use in place of the download.
  image_size: 96          # Side of the square that it sees, in pixels.
  stages: 2               # Of its head.
  steps: 1500             # Optimiser steps; a small project does fewer.
  batch_size: 16          # Views in a step.
  learning_rate: 0.004    # Peak for the head.
  backbone_rate: 0.001    # Peak for the backbone.

budget:
  minutes: null           # A run from nothing should take at most this long, with fewer steps and views if need be.
  effort: auto            # The share of the steps that is done; auto takes what `minutes` allows on this machine.

promotion:
  tolerance: 0.0          # Points of validation PCK by which a new model may be worse, and still be served.
  commit: false           # Commit the project's own files to git whenever another model is served.

schedule:
  cron: null              # When Dagster retrains, if anything has changed, such as "0 3 * * *"; null for never.
  timezone: UTC           # Of `cron`, such as Europe/Prague.

inbox:
  settle_seconds: 30.0    # A folder of the inbox is whole once nothing in it has been written to for this long.

compute:
  device: auto            # auto takes CUDA where there is one.
  precision: auto         # auto takes the fastest that the hardware has natively.
  threads: auto           # CPU threads; auto leaves it to PyTorch.
  devices: 1              # GPUs, or CPU processes, that share each batch in fine-tuning blocks and in distilling.
  broker: null            # A Redis, such as redis://HOST:6379/0, to hand shards to workers; null works alone.
  patience: 120.0         # A shard that a worker has not finished in this many seconds is given to another too.

render:
  labelled: 40            # Figures with a pose.
  weak: 320               # Figures with an action tag only.
  test: 120               # Figures for the report.
