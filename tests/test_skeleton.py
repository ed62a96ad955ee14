import numpy as np
import pytest
from helpers import generators
from hypothesis import given

from posewright import UserError
from posewright.data.formats import human
from posewright.data.skeleton import Skeleton
from posewright.params import SkeletonParams


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("left_eye", "right_eye"),
        ("Left Ear", "Right Ear"),
        ("leftear", "rightear"),
        ("L_F_Paw", "R_F_Paw"),
        ("eyeL", "eyeR"),
        ("forelegL1", "forelegR1"),
        ("lwrist", "rwrist"),
        ("paw_LH", "paw_RH"),
        ("ear.left", "ear.right"),
    ],
)
def test_pairs_come_from_names(left, right):
    assert Skeleton.named("", ["tail", right, "lip", left]).pairs == ((left, right),)


@pytest.mark.parametrize(
    "joints",
    [
        ["1", "2", "3"],
        ["Nearknee", "Offknee"],
        ["left_ear", "right_ear", "left_paw"],
        ["leftear", "rightear", "paw1LH", "paw4RH"],
    ],
)
def test_nothing_is_flipped_unless_every_sided_joint_has_its_twin(joints):
    assert Skeleton.named("", joints).pairs == ()


def test_skeletons_combine_by_joint_name():
    both = Skeleton.combined("", [human.LSP, human.COCO, Skeleton.named("", ["L_Eye", "R_Eye"])])
    assert both.joints == (*human.LSP.joints, *human.COCO.joints[:5])
    assert len(both.pairs) == 8
    pose = both.take(np.arange(34.0).reshape(17, 2), human.COCO)
    assert pose[both.joints.index("right_ankle")].tolist() == [32, 33]
    assert np.isnan(pose[both.joints.index("neck")]).all()


def test_a_set_of_unknown_sides_stops_all_flipping():
    assert Skeleton.combined("", [human.LSP, Skeleton.named("", ["1", "2"])]).pairs == ()


@given(generators)
def test_a_pose_is_the_same_in_any_order_of_joints(rng):
    order, pose = rng.permutation(16), rng.random((16, 2))
    shuffled = Skeleton.named("", [human.MPII.joints[n].upper() for n in order])
    assert (human.MPII.take(pose[order], shuffled) == pose).all()


def test_a_declaration_picks_joints_and_names_numbered_ones():
    picked = human.COCO.declared(SkeletonParams(joints=["Nose", "left_eye", "right_eye"]))
    assert (picked.flip_order, picked.limbs) == ([0, 2, 1], [(0, 1), (0, 2)])
    numbered = Skeleton.named("", "012")
    named = numbered.declared(
        SkeletonParams(joints=["tip", "near", "off"], pairs=[["near", "off"]])
    )
    assert named.flip_order == [0, 2, 1]
    assert (named.take(np.eye(3, 2), numbered) == np.eye(3, 2)).all()
    assert human.COCO.declared(SkeletonParams(pairs=[])).pairs == ()


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ({"joints": ["nose", "tail"]}, "'tail' is none of the labelled joints"),
        ({"edges": [["nose", "tail"]]}, "skeleton.edges: 'tail' is none"),
        ({"pairs": [["nose", "left_eye"], ["nose", "left_ear"]]}, "only one twin"),
        ({"joints": ["nose", "nose"]}, "two joints are named 'nose'"),
    ],
)
def test_a_wrong_declaration_is_named(declared, cause):
    with pytest.raises(UserError, match=cause):
        human.COCO.declared(SkeletonParams(**declared))
