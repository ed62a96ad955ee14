# Posewright rewrites each `posewright step` stage from params.yaml, and keeps your own.
stages:
  sources:
    cmd: posewright step sources
    params:
    - render
    outs:
    - outputs/sources:
        persist: true
  frames:
    cmd: posewright step frames
    deps:
    - holds
    params:
    - frames
    outs:
    - outputs/frames:
        persist: true
  samples:
    cmd: posewright step samples
    deps:
    - outputs/frames
    - outputs/sources/copies.parquet
    - outputs/sources/entries.parquet
    params:
    - recipe
    - max_rounds
    - selection.method
    - budget
    - skeleton
    - guard
    outs:
    - outputs/samples:
        persist: true
  finder:
    cmd: posewright step finder
    deps:
    - outputs/samples/samples.parquet
    - outputs/samples/skeleton.json
    params:
    - seed
    - subjects
    - encoder
    outs:
    - outputs/finder:
        persist: true
  budget:
    cmd: posewright step budget
    deps:
    - outputs/finder
    - outputs/samples/samples.parquet
    - outputs/samples/skeleton.json
    params:
    - budget
    outs:
    - outputs/budget:
        persist: true
  subjects:
    cmd: posewright step subjects
    deps:
    - outputs/budget/effort.json
    - outputs/finder
    - outputs/samples/samples.parquet
    - outputs/samples/skeleton.json
    outs:
    - outputs/subjects:
        persist: true
  splits:
    cmd: posewright step splits
    deps:
    - outputs/samples/skeleton.json
    - outputs/subjects/subjects.parquet
    outs:
    - outputs/splits:
        persist: true
  reviews:
    cmd: posewright step reviews
    deps:
    - outputs/samples/skeleton.json
    - outputs/splits/pool.parquet
    - reviews
    outs:
    - outputs/reviews:
        persist: true
  features:
    cmd: posewright step features
    deps:
    - outputs/budget/effort.json
    - outputs/samples/skeleton.json
    - outputs/splits
    params:
    - encoder
    - features
    outs:
    - outputs/features:
        persist: true
  initial_model:
    cmd: posewright step initial_model
    deps:
    - outputs/features/plan.json
    - outputs/finder
    - outputs/samples/skeleton.json
    - outputs/splits/poses/state.json
    - outputs/splits/train.parquet
    - outputs/splits/validation.parquet
    params:
    - seed
    - head
    - training
    outs:
    - outputs/initial_model:
        persist: true
  action_models:
    cmd: posewright step action_models
    deps:
    - outputs/features/plan.json
    - outputs/finder
    - outputs/initial_model
    - outputs/samples/skeleton.json
    - outputs/splits/pool.parquet
    - outputs/splits/poses/state.json
    - outputs/splits/train.parquet
    - outputs/splits/validation.parquet
    params:
    - recipe
    - seed
    - training
    - actions
    outs:
    - outputs/action_models:
        persist: true
  classifier:
    cmd: posewright step classifier
    deps:
    - outputs/features/plan.json
    - outputs/finder
    - outputs/frames/frames.parquet
    - outputs/initial_model
    - outputs/samples/skeleton.json
    - outputs/subjects/subjects.parquet
    params:
    - seed
    - guard
    - classifier
    outs:
    - outputs/classifier:
        persist: true
  tags:
    cmd: posewright step tags
    deps:
    - outputs/classifier
    - outputs/features/plan.json
    - outputs/samples/skeleton.json
    - outputs/splits/pool.parquet
    params:
    - tags
    outs:
    - outputs/tags:
        persist: true
  classifier_report:
    cmd: posewright step classifier_report
    deps:
    - outputs/classifier
    - outputs/features/plan.json
    - outputs/samples/skeleton.json
    - outputs/sources/sealed.parquet
    - outputs/splits/test.parquet
    - outputs/tags
    outs:
    - outputs/classifier_report:
        persist: true
  round_0_report:
    cmd: posewright step round_0_report
    deps:
    - outputs/features/plan.json
    - outputs/initial_model
    - outputs/samples/skeleton.json
    - outputs/sources/entries.parquet
    - outputs/sources/sealed.parquet
    - outputs/splits/poses/state.json
    - outputs/splits/start
    - outputs/splits/test.parquet
    - outputs/splits/validation.parquet
    outs:
    - outputs/round_0/report:
        persist: true
  round_1_held_out_models:
    cmd: posewright step round_1_held_out_models
    deps:
    - outputs/action_models/state.json
    - outputs/features/plan.json
    - outputs/finder
    - outputs/samples/skeleton.json
    - outputs/splits/pool.parquet
    - outputs/splits/poses/state.json
    - outputs/splits/start
    - outputs/splits/train.parquet
    - outputs/splits/validation.parquet
    params:
    - recipe
    - seed
    - head
    - training
    - retraining
    outs:
    - outputs/round_1/held_out_models:
        persist: true
  round_1_candidates:
    cmd: posewright step round_1_candidates
    deps:
    - outputs/action_models
    - outputs/features/plan.json
    - outputs/finder
    - outputs/round_1/held_out_models
    - outputs/samples/skeleton.json
    - outputs/splits/poses/state.json
    - outputs/splits/start
    - outputs/splits/train.parquet
    - outputs/splits/validation.parquet
    - outputs/tags/pool.parquet
    params:
    - candidates
    outs:
    - outputs/round_1/candidates:
        persist: true
  round_1_selector:
    cmd: posewright step round_1_selector
    deps:
    - outputs/action_models
    - outputs/features/plan.json
    - outputs/round_1/candidates
    - outputs/round_1/held_out_models/state.json
    - outputs/samples/skeleton.json
    - outputs/splits/backgrounds.parquet
    - outputs/splits/start
    - outputs/splits/train.parquet
    params:
    - recipe
    - seed
    - candidates
    - selection
    - clustering
    outs:
    - outputs/round_1/selector:
        persist: true
  round_1_selected_poses:
    cmd: posewright step round_1_selected_poses
    deps:
    - outputs/action_models/state.json
    - outputs/features/plan.json
    - outputs/round_1/candidates
    - outputs/round_1/held_out_models/state.json
    - outputs/round_1/selector
    - outputs/samples/skeleton.json
    - outputs/splits/start
    params:
    - recipe
    - selection
    outs:
    - outputs/round_1/selected_poses:
        persist: true
  round_1_cluster_partitions:
    cmd: posewright step round_1_cluster_partitions
    deps:
    - outputs/action_models/state.json
    - outputs/features/plan.json
    - outputs/round_1/held_out_models/state.json
    - outputs/round_1/selected_poses
    - outputs/samples/skeleton.json
    - outputs/splits/start
    params:
    - recipe
    - seed
    - clustering
    outs:
    - outputs/round_1/cluster_partitions:
        persist: true
  round_1_pseudo_labels:
    cmd: posewright step round_1_pseudo_labels
    deps:
    - outputs/action_models/state.json
    - outputs/features/plan.json
    - outputs/reviews/reviews.parquet
    - outputs/round_1/cluster_partitions
    - outputs/round_1/held_out_models/state.json
    - outputs/round_1/selected_poses
    - outputs/samples/skeleton.json
    - outputs/splits/start
    params:
    - recipe
    - selection
    - clustering
    outs:
    - outputs/round_1/pseudo_labels:
        persist: true
  round_1_retrained_models:
    cmd: posewright step round_1_retrained_models
    deps:
    - outputs/action_models
    - outputs/features/plan.json
    - outputs/finder
    - outputs/round_1/held_out_models/state.json
    - outputs/round_1/pseudo_labels
    - outputs/samples/skeleton.json
    - outputs/splits/pool.parquet
    - outputs/splits/poses/state.json
    - outputs/splits/start
    - outputs/splits/train.parquet
    - outputs/splits/validation.parquet
    params:
    - recipe
    - seed
    - training
    - retraining
    - actions
    outs:
    - outputs/round_1/retrained_models:
        persist: true
  round_1_report:
    cmd: posewright step round_1_report
    deps:
    - outputs/action_models/state.json
    - outputs/features/plan.json
    - outputs/round_0/report
    - outputs/round_1/held_out_models/state.json
    - outputs/round_1/pseudo_labels
    - outputs/round_1/retrained_models
    - outputs/samples/skeleton.json
    - outputs/sources/entries.parquet
    - outputs/sources/sealed.parquet
    - outputs/splits/poses/state.json
    - outputs/splits/start
    - outputs/splits/test.parquet
    - outputs/splits/validation.parquet
    outs:
    - outputs/round_1/report:
        persist: true
  round_2_held_out_models:
    cmd: posewright step round_2_held_out_models
    deps:
    - outputs/features/plan.json
    - outputs/finder
    - outputs/round_1/held_out_models
    - outputs/round_1/pseudo_labels
    - outputs/round_1/retrained_models/state.json
    - outputs/samples/skeleton.json
    - outputs/splits/pool.parquet
    - outputs/splits/poses/state.json
    - outputs/splits/train.parquet
    - outputs/splits/validation.parquet
    params:
    - recipe
    - seed
    - head
    - training
    - retraining
    outs:
    - outputs/round_2/held_out_models:
        persist: true
  round_2_candidates:
    cmd: posewright step round_2_candidates
    deps:
    - outputs/features/plan.json
    - outputs/finder
    - outputs/round_1/pseudo_labels
    - outputs/round_1/retrained_models
    - outputs/round_2/held_out_models
    - outputs/samples/skeleton.json
    - outputs/splits/poses/state.json
    - outputs/splits/train.parquet
    - outputs/splits/validation.parquet
    - outputs/tags/pool.parquet
    params:
    - candidates
    outs:
    - outputs/round_2/candidates:
        persist: true
  round_2_selector:
    cmd: posewright step round_2_selector
    deps:
    - outputs/features/plan.json
    - outputs/round_1/candidates
    - outputs/round_1/pseudo_labels
    - outputs/round_1/retrained_models
    - outputs/round_2/candidates
    - outputs/round_2/held_out_models/state.json
    - outputs/samples/skeleton.json
    - outputs/splits/backgrounds.parquet
    - outputs/splits/train.parquet
    params:
    - recipe
    - seed
    - candidates
    - selection
    - clustering
    outs:
    - outputs/round_2/selector:
        persist: true
  round_2_selected_poses:
    cmd: posewright step round_2_selected_poses
    deps:
    - outputs/features/plan.json
    - outputs/round_1/pseudo_labels
    - outputs/round_1/retrained_models/state.json
    - outputs/round_2/candidates
    - outputs/round_2/held_out_models/state.json
    - outputs/round_2/selector
    - outputs/samples/skeleton.json
    params:
    - recipe
    - selection
    outs:
    - outputs/round_2/selected_poses:
        persist: true
  round_2_cluster_partitions:
    cmd: posewright step round_2_cluster_partitions
    deps:
    - outputs/features/plan.json
    - outputs/round_1/pseudo_labels
    - outputs/round_1/retrained_models/state.json
    - outputs/round_2/held_out_models/state.json
    - outputs/round_2/selected_poses
    - outputs/samples/skeleton.json
    params:
    - recipe
    - seed
    - clustering
    outs:
    - outputs/round_2/cluster_partitions:
        persist: true
  round_2_pseudo_labels:
    cmd: posewright step round_2_pseudo_labels
    deps:
    - outputs/features/plan.json
    - outputs/reviews/reviews.parquet
    - outputs/round_1/pseudo_labels
    - outputs/round_1/retrained_models/state.json
    - outputs/round_2/cluster_partitions
    - outputs/round_2/held_out_models/state.json
    - outputs/round_2/selected_poses
    - outputs/samples/skeleton.json
    params:
    - recipe
    - selection
    - clustering
    outs:
    - outputs/round_2/pseudo_labels:
        persist: true
  round_2_retrained_models:
    cmd: posewright step round_2_retrained_models
    deps:
    - outputs/features/plan.json
    - outputs/finder
    - outputs/round_1/pseudo_labels
    - outputs/round_1/retrained_models
    - outputs/round_2/held_out_models/state.json
    - outputs/round_2/pseudo_labels
    - outputs/samples/skeleton.json
    - outputs/splits/pool.parquet
    - outputs/splits/poses/state.json
    - outputs/splits/train.parquet
    - outputs/splits/validation.parquet
    params:
    - recipe
    - seed
    - training
    - retraining
    - actions
    outs:
    - outputs/round_2/retrained_models:
        persist: true
  round_2_report:
    cmd: posewright step round_2_report
    deps:
    - outputs/features/plan.json
    - outputs/round_0/report
    - outputs/round_1/pseudo_labels
    - outputs/round_1/report
    - outputs/round_1/retrained_models/state.json
    - outputs/round_2/held_out_models/state.json
    - outputs/round_2/pseudo_labels
    - outputs/round_2/retrained_models
    - outputs/samples/skeleton.json
    - outputs/sources/entries.parquet
    - outputs/sources/sealed.parquet
    - outputs/splits/poses/state.json
    - outputs/splits/test.parquet
    - outputs/splits/validation.parquet
    outs:
    - outputs/round_2/report:
        persist: true
  final_model:
    cmd: posewright step final_model
    deps:
    - outputs/features/plan.json
    - outputs/finder
    - outputs/reviews/reviews.parquet
    - outputs/round_2/pseudo_labels
    - outputs/round_2/retrained_models
    - outputs/samples/skeleton.json
    - outputs/splits/pool.parquet
    - outputs/splits/poses/state.json
    - outputs/splits/train.parquet
    - outputs/splits/validation.parquet
    params:
    - seed
    - training
    - final
    outs:
    - outputs/final_model:
        persist: true
  final_report:
    cmd: posewright step final_report
    deps:
    - outputs/features/plan.json
    - outputs/final_model
    - outputs/round_0/report
    - outputs/round_1/report
    - outputs/round_2/pseudo_labels
    - outputs/round_2/report
    - outputs/samples/skeleton.json
    - outputs/sources/entries.parquet
    - outputs/sources/sealed.parquet
    - outputs/splits/poses/state.json
    - outputs/splits/test.parquet
    - outputs/splits/validation.parquet
    outs:
    - outputs/final_report:
        persist: true
  promotion:
    cmd: posewright step promotion
    deps:
    - outputs/action_models
    - outputs/final_model
    - outputs/initial_model
    - outputs/round_1/held_out_models
    - outputs/round_1/pseudo_labels
    - outputs/round_1/retrained_models
    - outputs/round_2/held_out_models
    - outputs/round_2/pseudo_labels
    - outputs/round_2/retrained_models
    params:
    - promotion
    outs:
    - outputs/promotion:
        persist: true
    - history:
        persist: true
    - promotions.json:
        persist: true
        cache: false
  promoted_model:
    cmd: posewright step promoted_model
    deps:
    - promotions.json
    outs:
    - outputs/promoted_model:
        persist: true
metrics:
- outputs/final_report/metrics.json
plots:
- outputs/final_report/rounds.csv:
    x: round
    y: validation_pck
- outputs/final_report/joints.csv:
    x: validation_pck
    y: joint
    template: bar_horizontal
- outputs/final_model/loss.csv:
    x: step
    y: loss
