import plp
from plp.scenarios import facts


def test_the_list_of_a_pick_is_written_once(monkeypatch):
    written, write_term = [], facts.write_term
    monkeypatch.setattr(facts, "write_term", lambda term: written.append(term) or write_term(term))
    model = plp.parse(
        ":- use_module(library(lists)). p :- select_uniform(k, [a,'b,c',d], a, _). query(p)."
    )
    compiled = model.compile(adjustable=["selected(k,[a,'b,c',d],1)"])
    assert len(written) == 1
    changed = {f"selected(k,[a,'b,c',d],{i})": p for i, p in ((1, 0.5), (2, 0.25), (3, 0.25))}
    assert compiled.query(probabilities=changed)["p"] == 0.5
