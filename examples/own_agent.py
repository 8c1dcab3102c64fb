"""An agent of your own. From this folder: dasolus evaluate own_agent:FiveOnPatron --game das"""

from typing import Any

import numpy as np

from dasolus.envs import das_v0
from dasolus.evaluation import evaluate


class FiveOnPatron:
    """Lays the 5 on its patron, and all else at random. `act` alone would do; `probabilities` makes grades exact."""

    def probabilities(self, view: dict[str, Any]) -> Any:
        weights = view["action_mask"].astype(float)
        patron = das_v0.OBSERVATION.read(view["observation"], "patrons")[0].argmax()
        weights[:120] *= np.equal(das_v0.LAYOUTS[:, patron], 5)
        return weights / weights.sum()


if __name__ == "__main__":
    report = evaluate(FiveOnPatron(), "random", game="das", games=400)
    print(f"Score {report.matches[0].overall.score}, exploitability {report.exploitability:.3f}")
