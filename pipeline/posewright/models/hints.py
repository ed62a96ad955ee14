"""Hints (Romero et al., 2015): what a teacher's head sees at each place of a subject.

A pose tells a student about a few points, and hints about every token. They come from the cached
plain and mirrored views, moved to where the student's own view shows the same spot.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from posewright.models.bank import FeatureBank, Seen, Subject
from posewright.models.head import Head

_USUAL_OF = 16  # subjects, whose hints give each channel's mean and spread


class Teacher:
    def __init__(self, head: Head, bank: FeatureBank, subjects: list[Subject]) -> None:
        self.head, self.bank, self.subjects = head.eval(), bank, subjects
        usual = self._insides(bank.read([(subject, 0) for subject in subjects[:_USUAL_OF]]))
        self.spread, self.mean = torch.std_mean(usual, dim=(0, 1))

    def loss(self, guesses: Tensor, rows: Tensor, mirrored: Tensor, places: Tensor) -> Tensor:
        """Of (n, places, depths, width) `guesses`, at `places` in the frames of these subjects."""
        hints, weights = self.hints(rows, mirrored, places)
        errors = (1 - F.cosine_similarity(guesses.float(), hints, dim=-1)).sum(dim=-1)
        return (errors * weights).sum() / weights.sum().clamp(min=1)

    def hints(self, rows: Tensor, mirrored: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """With each place's weight, which is 0 where the teacher has no token."""
        subjects, grid = [self.subjects[row] for row in rows.tolist()], self.head.grid
        with torch.autocast(places.device.type, enabled=False):
            seen = self.bank.read(list(zip(subjects, mirrored.int().tolist(), strict=True)))
            scaled = (self._insides(seen) - self.mean) / self.spread.clamp(min=1e-6)
            values = F.pad(scaled.flatten(2), (0, 1), value=1)
            maps = values.new_zeros(len(values), grid**2, values.shape[-1])
            maps.scatter_(1, seen.tokens[..., None].expand_as(values), values)
            matrices = torch.from_numpy(seen.matrices).to(places)
            at = F.pad(places, (0, 1), value=1) @ matrices.mT
            found = F.grid_sample(
                maps.mT.unflatten(2, (grid, grid)), at[:, None], align_corners=False
            )[:, :, 0].mT
        return found[..., :-1].unflatten(-1, self.mean.shape), found[..., -1]

    @torch.no_grad()
    def _insides(self, seen: Seen) -> Tensor:
        with self.bank.encoder.hardware.autocast():
            return self.head.traced(seen.features, seen.tokens)[1].float()
