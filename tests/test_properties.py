"""Every compiler agrees with the enumeration of worlds, on seeded random programs."""

import os
from math import exp

import pytest
from random_programs import draw

import plp
from plp.errors import InconsistentEvidenceError

SEEDS = range(int(os.environ.get("PLP_TEST_SEEDS", "350")))


@pytest.mark.parametrize("seed", SEEDS)
def test_answers_match_the_sum_over_worlds(seed):
    program = draw(seed)
    model = plp.parse(str(program))
    for compiler in ("auto", "tables", "bdd", "states", "sdd"):
        if program.evidence_probability == 0:
            with pytest.raises(InconsistentEvidenceError):
                model.query(compiler=compiler)
            continue
        answers = model.query(compiler=compiler)
        report = f"with {compiler}:\n{program}"
        assert answers == pytest.approx(program.answers(), rel=1e-9, abs=0), report
        assert exp(answers.log_evidence) == pytest.approx(program.evidence_probability), report
