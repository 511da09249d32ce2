"""The `multi-crop` workload with torchvision's v2 transforms.

Each step gets the form in which it is quickest: interleaved uint8 to decode and resize, a Pillow image for
the colour jitter, and planes for the rest.
"""

from pathlib import Path

import torch
from torchvision import io
from torchvision.transforms import v2

from workloads import MEAN, STD

torch.set_num_threads(1)


def view(side: int, area: tuple[float, float], blur: float, solarize: float = 0) -> v2.Compose:
    jitter = [v2.ToPILImage(), v2.ColorJitter(0.4, 0.4, 0.2, 0.1), v2.PILToTensor()]
    return v2.Compose(
        [
            v2.RandomResizedCrop(side, area, interpolation=v2.InterpolationMode.BICUBIC),
            v2.RandomApply(jitter, 0.8),
            torch.Tensor.contiguous,
            v2.RandomHorizontalFlip(),
            v2.RandomGrayscale(0.2),
            *([v2.RandomApply([v2.GaussianBlur(9)], blur)] if blur else []),
            *([v2.RandomSolarize(128, solarize)] if solarize else []),
            torch.Tensor.float,
            v2.Normalize(MEAN, STD, inplace=True),
            torch.Tensor.bfloat16,
        ]
    )


class Views(torch.utils.data.Dataset):
    def __init__(self, files: list[Path]) -> None:
        self.files = files
        self.large = [view(224, (0.32, 1), 0), view(224, (0.32, 1), 0.9, 0.2)]
        self.small = view(96, (0.05, 0.32), 0.5)

    def __len__(self) -> int:
        return 1 << 20

    def __getitem__(self, index: int) -> list[torch.Tensor]:
        image = io.decode_image(str(self.files[index % len(self.files)]), "RGB")
        return [*(each(image) for each in self.large), torch.stack([self.small(image) for _ in range(8)])]
