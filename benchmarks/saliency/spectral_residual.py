"""The spectral residual of Hou and Zhang (2007), with a fitted blur, contrast and centre bias."""

from itertools import product

import cv2
import numpy as np

from gazelab.saliency import CentreBias
from gazelab.saliency.maps import as_density, blurred, resized, values_at
from gazelab.saliency.models import scored_points

SIDE = 64


class SpectralResidual(CentreBias):
    blur, power = 1, 1

    def map(self, image, px_per_degree=None):
        return self._finish(_residual(image))

    def tune(self, stimuli):
        cases = [
            (_residual(one.image()), scored_points(one) / (one.width, one.height) * SIDE)
            for one in stimuli
        ]

        def likelihood(settings):
            self.blur, self.power = settings
            return sum(np.log(values_at(self._finish(raw), at)).sum() for raw, at in cases)

        self.blur, self.power = max(product((1, 1.5, 2, 3, 4), (0.6, 0.8, 1, 1.3)), key=likelihood)
        return self

    def _finish(self, raw):
        return as_density(blurred(raw, self.blur) ** self.power * resized(self.grid, (SIDE, SIDE)))


def _residual(image):
    spectrum = np.fft.fft2(resized(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (SIDE, SIDE)))
    amplitude = np.log(np.abs(spectrum) + 1e-9)
    residual = amplitude - cv2.blur(amplitude, (3, 3))
    return np.abs(np.fft.ifft2(np.exp(residual + 1j * np.angle(spectrum)))) ** 2
