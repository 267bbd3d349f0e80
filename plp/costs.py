"""Every threshold and price that decides how a program is compiled and evaluated.

None changes an answer. Work is counted in *nominal seconds*: operations times a price that was
measured once on the machine of docs/performance.md. No clock is read, so a run repeats.
"""

from typing import NamedTuple


class TableSize(NamedTuple):
    """When the rules of some atoms make one table, and when they are cut into pieces."""

    small: float = 32
    """Combinations of the parents' values that one table always holds: pieces would cost more."""
    per_case: int = 8
    """Combinations for each rule that a table may have, as it is then no larger than its text."""
    few_parents: int = 4
    """A table with so many parents may be `large`, and so many pieces are chained at once."""
    large: int = 4096
    """Combinations that Python still tabulates in a millisecond or two."""
    families_tried: int = 4
    """Earlier variables that an atom is tried as a value of, which keeps the search linear."""
    most_premises: int = 10
    """Premises of one rule on its own cycle. Its support takes a mask for each subset of them."""


class Costs(NamedTuple):
    # Sampling
    grounding_trial: int = 40_000
    """Steps that a whole grounding gets before worlds are tried one at a time."""
    grounding_share: float = 0.05
    """The share of the steps predicted for those worlds that a whole grounding then gets."""
    endless_trial: int = 150_000
    """The most steps that this gives to a recursion that may have no end."""
    endless_share: float = 0.01
    """The share that such a recursion still gets, where the worlds would take very long."""
    least_agreeing: float = 0.02
    """The share of single worlds below which the evidence's choices are drawn from its circuit."""
    steps_per_finding: int = 1000
    """Steps that grounding that evidence gets for each finding, and for forty more."""

    # The router
    many_constraints: int = 32
    """Rules that a lone query must deny for it to be counted as evidence is."""
    first_trial: float = 0.02
    """Seconds that each guess gets in the first round. Every round doubles them."""
    trial_share: float = 0.6
    """The share of the best sure offer's seconds that all guesses together may use."""
    planning_lead: float = 4
    """Before each round a plan is improved as if against a rival of so many times the allowance."""
    patience: float = 2.0
    """Seconds after which a plan that may not fit is given up, so that a refusal is quick."""
    short_patience: float = 0.3
    """The same if it has cycles or is `far_too_large`, as zeros seldom rescue those."""
    before_refusal: float = 3.0
    """Seconds of all trials and searches for a part, of which such a plan gets what is left."""
    sparse_promise: float = 0.25
    """The multiple of a round's allowance that a slow plan gets on trial, for its zeros."""
    beyond_search: float = 2000
    """The factor on the memory limit from which a plan is searched only as for `unlikely_rival`."""
    unlikely_rival: float = 6.0
    """Seconds. The search takes its usual shares of them."""
    far_too_large: float = 1000
    """The factor by which its predicted memory passes the limit."""
    per_part: float = 5e-4
    """Seconds to set up the plan and the tables of a part, however small it is."""
    per_factor: float = 4e-5
    """Seconds to make, plan and join one small factor."""
    narrow_plan: float = 3
    """The multiple of those costs below which a plan gets no rival."""
    worth_splitting: float = 0.1
    """Seconds of a part below which its cones are not looked at."""
    longest_cones: float = 3600
    """Seconds past which cones are not even listed, as listing them is quadratic."""
    fewest_trees: int = 16
    """Queries from which their cones are first unfolded together, as arrays."""
    cone_penalty: float = 1.5
    """The factor by which cones must win, as their plans are not improved before the choice."""

    # Rewrites of the ground program
    long_body: int = 8
    """Literals of a body from which shared prefixes are looked for."""
    prefix_gain: float = 3
    """The factor by which sharing prefixes must shorten the long bodies."""
    many_bodies: int = 15
    """Rules of one atom from which they are searched for combinations: six literals in pairs."""
    bodies_per_literal: float = 2
    """Rules for each literal that they read. With fewer, no large set is fully combined."""
    spare_members: int = 4
    """Literals beyond k from which "any k" is narrower as a count."""
    fruitless_seeds: int = 6
    """Bodies that may fail to grow into "any k", at first and after each one that did."""
    shortest_side: int = 4
    """Alternatives on both sides from which their product is factored."""
    settled_share: float = 0.1
    """The share of the atoms that units must settle to be worth another pass over the rules."""
    rules_worth_solving: int = 120
    """Rules below which compiling is quicker than loading a SAT solver."""
    constraints_per_atom: float = 1.5
    """Hard constraints on each atom that they read, past which they are given to the solver."""
    constraints_per_choice: float = 0.75
    """Hard constraints for each choice, past which the same is done."""
    backbone_conflicts: int = 20_000
    """Conflicts of the solver in the whole search for backbones and equivalences."""
    backbone_values: int = 3_000_000
    """Truth values in all the models that this search may read."""

    # Whole tables at a time
    bytes_of_a_table: int = 1 << 20
    """Bytes of a file of facts or rows that take Python as long as Arrow takes to load."""
    rows_of_a_table: int = 20_000
    """The same in rows, of a database or a data frame."""
    steps_before_tables: int = 20_000
    """Steps of grounding after which a query without tables is tried on arrays."""
    trial_joins: int = 400
    """Joins of arrays that are made however few rows they yield."""
    trial_rounds: int = 100
    """The same for the rounds of a recursion."""
    facts_per_join: int = 2
    """Facts that earn one more such join."""
    rows_per_step: int = 4
    """Rows of joins that count as one step of grounding."""
    rows_per_join: int = 100
    """Rows that the grounder joins in the time of numpy's calls for one join."""
    rows_per_fact: int = 20
    """Rows of joins for each fact, which count towards no bound on grounding."""
    unasked_rows: int = 1 << 20
    """Rows of joins for all the answers of a recursion, where the calls may need only a few."""
    rows_per_call: int = 10_000
    """Further such rows for each call."""
    rows_to_ground_again: int = 100_000
    """Rows of tables below which an error is left to the grounder to find."""
    many_observations: int = 100
    """With so many, the evidence is taken to touch all queries of a program without tables."""
    many_queries: int = 1000
    """With fewer, most of them hard, a program without tables is grounded row by row after all."""
    trees_at_once: int = 1 << 14
    """Queries that are unfolded together."""
    unfolding: int = 4
    """The factor by which the queries' trees may outgrow the rules, beside `small_tree` each."""
    small_tree: int = 1000
    deepest_tree: int = 64
    most_cases: int = 1 << 10
    """Combinations of the choices that one tree reads several times."""
    largest_cases: int = 1 << 20
    """Literals times cases that are evaluated at once."""
    sampled_trees: int = 128
    """Queries that are unfolded first, to see whether the others are worth it."""
    most_included: int = 5
    """Rules of an atom that are summed by inclusion and exclusion."""
    sums_per_query: int = 2000
    """Terms of those sums that are new to one query."""
    shared_per_rule: int = 1000
    """Members of sets of outcomes for each rule: about the time that the router would take."""
    most_variables: int = 20_000
    """Random variables whose independence is tracked, each by a mask of the choices under it."""

    # Read-once formulas and Quickscore
    deepest_factoring: int = 8
    """Levels of common literals that are pulled out of one atom's rules."""
    shared_per_literal: int = 40
    """Members of sets of shared atoms for each literal, as those can grow quadratically."""
    per_trigger: float = 2e-7
    """Seconds for one trigger of one query in Quickscore."""
    quickscore_choices: int = 25
    """Choices below which the tables are quick, whatever the graph."""

    # The search for an elimination order
    search_share: float = 0.1
    """The share of a plan's seconds that is spent looking for a better order."""
    longest_search: float = 2.0
    """Seconds. Later rounds hardly ever find a better order."""
    hopeless: float = 1e11
    """Seconds of a plan that no search is likely to rescue."""
    hopeless_search: float = 0.3
    """Seconds that such a plan is still searched for."""
    per_edge: float = 2e-6
    """Seconds for one edge of the graph in one round of min-fill and its pricing."""
    portfolio_rounds: int = 12
    """Rounds of min-fill that goatd's portfolio costs as much as."""
    rounds_without_gain: int = 50
    """Rounds after which a search that finds nothing better ends."""
    widest_search: int = 100
    """The width past which min-fill is not run, as it takes minutes on a large, wide graph."""

    # Annealing the tree of joins
    annealing_share: float = 0.12
    """The share of a plan's seconds that one round of annealing takes."""
    longest_annealing: float = 0.6
    """Seconds of one round."""
    annealing_rounds: int = 6
    """Rounds at most. They end sooner once one leaves over `annealing_gain` of the seconds."""
    annealing_gain: float = 0.9
    worth_annealing: float = 1e6
    """Seconds of a plan that is too slow for rotations to bring within reach."""
    per_rotation: float = 1.5e-5
    """Seconds to try one rotation."""
    heat: float = 0.15
    """The first temperature, as the logarithm of a ratio of seconds."""
    costly_join: float = 5e-5
    """Seconds of a join that is worth rotating."""
    narrow_join: float = 1e-4
    """Mean seconds of a join below which a plan's length costs more than its width."""

    # Joins
    table_size: TableSize = TableSize()
    per_join: float = 1e-5
    """Seconds to call numpy for a dense join."""
    per_dense_pair: float = 6e-11
    """Seconds for one product in BLAS."""
    per_dense_entry: float = 2e-9
    """Seconds to move one entry of a dense table."""
    per_sparse_join: float = 8e-5
    """Seconds of numpy calls to make a sparse join."""
    per_sparse_pair: float = 5e-8
    """Seconds to list one product of a sparse join."""
    per_byte: float = 6e-10
    """Seconds for each byte that a join handles. This is what a trial of tables is charged."""
    sparse_density: float = 1 / 8
    """A denser factor is planned as full: mild sparsities promise more than they keep."""
    leeway_share: float = 0.1
    """The share of a plan's seconds that is spent staying sparse: zeros keep later tables small."""
    leeway_density: float = 0.6
    """The share of filled entries past which a join gets none of that leeway."""
    largest_remembered: int = 50_000
    """Rows of a table whose joins are kept for reuse. Larger ones hardly ever recur."""
    absorbing_pairs: int = 100_000
    """Pairs of states past which a small table is first joined with the classes of a large one."""
    absorbing_rows: int = 16
    """Rows that the small table needs for its states to merge in that."""

    # The states of a cycle in a table, fitted to reliability, one-way smokers and cascade
    partitions_per_atom: float = 1.8
    """The factor by which one more atom multiplies the states, if edges work both ways."""
    order_bits_per_pair: float = 0.35
    """Bits of state for each pair of atoms, if edges work one way."""
    order_bits_per_rule: float = 0.4
    """Bits of state for each rule that has been seen, which bounds those of the pairs."""
    matching_share: float = 0.4
    """The share of the pairs of one-way states that agree on their truth values."""
    absorbed_share: float = 0.35
    """The power of a small table's states that absorbing it saves."""
    most_uses_of_an_edge: int = 4
    """Factors that read a variable which still counts as the coin of one two-way edge."""

    # Running forward
    forward_gates: float = 0.2
    """The share of logical gates among the variables from which states may well be few."""
    long_plan: float = 20.0
    """Seconds of a plan that is run forward whatever its gates, before a long search begins."""
    per_forward_join: float = 2.5e-4
    """Seconds for each factor, however few the states are."""
    worth_a_trial: float = 0.05
    """Seconds of a plan that is so quick that no other way is tried."""
    forward_patience: float = 5.0
    """Seconds after which a forward trial is given up."""
    forward_peak: float = 4
    """The largest join over the mean that would still win. Past it, the states are growing."""
    forward_join: float = 1e7
    """Bytes of one join that end a forward trial in any case."""
    forward_columns: int = 80
    """Mean columns of the table, beside `spare_columns` in all, past which few rows are slow."""
    spare_columns: int = 200_000

    # Decision diagrams
    diagram_library: float = 0.04
    """Seconds to load the library. A quicker plan gets no rival."""
    most_diagram_cycle: int = 50
    """Rules on cycles past which a fixpoint on diagrams is no rival for states or tables."""
    unpromising_share: float = 0.04
    """The share of the best sure offer's seconds for a part with cycles or mostly noisy rules."""
    unpromising_patience: float = 2.0
    """Seconds that such a part gets at most."""
    diagram_promise: float = 8
    """The factor by which its allowance is larger for gates, and smaller for other parts."""
    per_diagram_rule: float = 3e-5
    """Seconds to find the modules, for each rule."""
    per_node: float = 3e-7
    """Seconds to make one node."""
    fewest_nodes: int = 1 << 10
    """The least capacity, as the library needs some room."""
    trial_nodes: tuple[int, ...] = (1 << 16, 1 << 20)
    """The nodes of each order's turn in the race, and its capacity there."""
    head_start: float = 4
    """The factor by which another order must be nearer the end to go before the favourite."""
    stalled: float = 3
    """The factor on its nominal seconds after which the clock ends a large diagram."""
    final_nodes: float = 1.2e6
    """The best order then gets so many nodes, over the square of the share of gates it had left."""
    most_nodes: float = 2.4e7
    """Nodes past which a refusal would come too late, however few gates are left."""
    unsure_nodes: float = 7e6
    """The same until an order is `nearly_done`."""
    nearly_done: float = 0.8
    hopeless_doublings: float = 16
    """Further doublings of its nodes, forecast within one gate, that end an order with the race."""
    trailing_nodes: float = 1.5e5
    """What `final_nodes` is for the other orders, once the best has filled the race's capacity."""
    postponed_pairs: float = 2e7
    """The product of two large diagrams' sizes from which numpy may conjoin them."""
    most_postponed: int = 16
    """Conjunctions that numpy takes over, as it pays for each level of each."""
    postponed_levels: int = 8000
    """Levels of all those conjunctions together."""
    per_pair: float = 3e-7
    """Seconds for numpy to visit one pair of nodes."""
    unplanned_rules: tuple[int, int] = (100, 6000)
    """The least and the most rules of gates that a one-off query tries before any plan."""
    unplanned_queries: int = 4
    """Derived atoms that such a query may ask for. Each takes a diagram of its own."""
    lead: tuple[float, float] = (0.03, 0.3)
    """Seconds of that trial beside finding the modules, before and after it is `nearly_done`."""
    counted_nodes: int = 80_000
    """Nodes that Python weighs in the time that numpy takes to load and to make their circuit."""

    # The states compiler, fitted to dense, digraph and genes
    most_state_rules: int = 3000
    """Rules of a part past which its states are too long to be worth a trial."""
    per_state_rule: float = 4e-5
    """Seconds to reduce one rule."""
    per_state_step: float = 6e-5
    """Seconds of numpy calls for one draw of a derivation."""
    per_state: float = 3e-8
    """Seconds for one word of one state in one draw."""
    widest_level: float = 0.5
    """The share of its atoms that a derivation has left where its layers are largest."""
    per_front_step: float = 1.2e-4
    """Seconds of numpy calls for one link of a front."""
    per_front_state: float = 1.7e-7
    """Seconds for one state of a front at one link."""
    per_partition: float = 8e-8
    """The same where all links work both ways."""
    per_subset: float = 3e-9
    """Seconds for each of the n 3^(n-1) products of a derivation in dense arrays."""
    dense_cycle: tuple[int, int] = (7, 20)
    """The least and the most atoms of such a derivation."""
    dense_rules: float = 3
    """Its least rules for each atom. With fewer, most states cannot occur."""
    early_network: tuple[int, int] = (100, 600)
    """The rules of a two-way network whose states get a trial before the tables are planned."""
    narrow_network: int = 5
    """The width up to which its tables are quick, although its front may be wide."""
    cycle_plan: float = 0.03
    """Seconds to load the planner and to plan the tables of a cycle."""
    one_way_growth: float = 2.4
    """The factor by which one more row or column multiplies the states of a front."""
    two_way_growth: float = 1.82
    """The same where links work both ways, so that each atom has a row and a column."""
    one_way_bits: tuple[float, float, float, float] = (-6.7, 0.6, 0.31, 1.7)
    """Bits of one-way states: at least, and for each row or column, entry and doubling of links."""
    sharing_a_front: float = 3
    """The factor by which the copies for all queries multiply the states of a front."""
    states_per_atom: float = 2.0
    """The least factor by which one more atom multiplies the work of a derivation."""
    front_overhead: float = 5
    """The seconds of planning a front, over those of reducing its rules."""
    most_goals: int = 10
    """Atoms whose joint distribution one front keeps."""
    most_links: int = 600
    """Links past which no front is planned, as the search is cubic."""
    first_beam: int = 12
    """Partial orders that the first searches for a front keep. Later ones keep more."""
    per_beam_step: float = 1.5e-4
    """Seconds of that search for each link, beside `per_beam_link` for each pair and order."""
    per_beam_link: float = 1.3e-7
    beam_share: float = 0.5
    """The share of a front's seconds that the searches may take."""
    longest_beam: float = 1.2
    """Seconds of all the searches for one front."""
    hopeless_front: float = 1e5
    """Seconds of a front that no wider search will rescue."""
    forecast_error: float = 3
    """The factor by which a forecast must exceed a sure offer's seconds to end a search."""
    recording: float = 2.5
    """The factor by which keeping the circuit slows a search."""
    most_weight_columns: int = 6
    """Queries under evidence that each get a weight in every state. More need a backward pass."""
    states_promise: float = 16
    """The multiple of a round's allowance that states get, as they soon forecast a failure."""
    states_trial: float = 0.4
    """Seconds after which the forecast of a search is believed."""
    states_trial_share: float = 0.05
    """The share of a rival's seconds after which it is believed, if that is sooner."""
    states_patience: float = 3.0
    """Seconds after which a search without a rival is no longer given up on a forecast."""
    longest_states: float = 600
    """Forecast seconds of a search that count as hopeless."""

    # The SDD compiler
    tiny_rules: int = 120
    """Rules that the SDD library counts in less time than numpy takes to load."""
    tiny_outcomes: int = 150
    """The same for the outcomes of all choices."""
    tiny_entries: tuple[int, int] = (20_000, 250_000)
    """Entries of all bags of such a program's plan, and of one within `tiny_bits`."""
    tiny_bits: float = 26
    """Bits of choice and of length that bound its work, where a fixpoint defies the plan."""
    most_loops: int = 15
    """Loop formulas of one cycle. With more, its fixpoint is the quicker to compile."""
    long_clause: int = 4
    """Variables of a clause that the plan takes as a clique. A longer one carries a single bit."""
    per_sdd_entry: float = 1.5e-6
    """Seconds for one entry of a bag."""
    sdd_entry_bytes: int = 400
    """Bytes for one entry of a bag."""
    sdd_patience: float = 15
    """Processor seconds for a fixpoint, beyond the plan's: it can exceed that by any factor."""
    sdd_trial: float = 4
    """Processor seconds for an SDD that is predicted not to fit. The plan misses determinism."""
    sdd_trial_bytes: int = 1 << 29
    """Bytes that such a trial may use."""
    sdd_overestimate: float = 1e4
    """The factor by which the predicted memory must pass the limit for no trial to be made."""

    # Estimates and bounds
    cheap: float = 1.0
    """Seconds of compiling that an estimate spends on an exact answer in its place."""
    linear_allowance: float = 1e-4
    """Further seconds for each rule, as sampling a large part takes long too."""
    cones_measured: int = 200
    """Queries of a wide part up to which those with the smallest cones are found."""
    least_efficiency: float = 0.05
    """The share of their number that weighted samples must be worth, or other ways are tried."""
    for_exact_samples: float = 0.1
    """Seconds to compile the evidence, for worlds to be drawn from its circuit."""
    rows_for_exact_samples: float = 1e7
    """Rows of that circuit at most."""
    worth_adapting: int = 300_000
    """Samples that a rare query would need, from which it gets a proposal of its own."""
    first_grounding: int = 16
    """The steps of grounding in the first round of bounds, over those of the shallowest level."""
    first_compiling: float = 0.05
    """Seconds of compiling in that round, up to `longest_compiling` in later ones."""
    longest_compiling: float = 200
    first_search: int = 20_000
    """States of the search in that round."""
    literals_searched: int = 40_000
    """Literals of the rules that the search takes in, as its masks grow with their square."""

    # Evaluation
    folded_products: int = 1024
    """Products of a join below which a numpy call of its own costs more."""
    folded_terms: int = 4096
    """The same for its products in all cases of a block, rounded up to a power of two."""
    values_per_call: int = 1 << 15
    """Values of a block for each call of numpy: enough to outweigh it, and few for cache."""
    block_values: tuple[int, int] = (1 << 22, 1 << 24)
    """The least and the most values that one block of cases holds at once."""
    fewest_cases: int = 8
    """Cases of a block. Fewer go one by one, as so short an innermost axis slows every loop."""
    threaded_products: int = 1 << 16
    """Mean products of a call, batch included, from which the cores share the blocks of cases."""
    cases_per_call: int = 64
    """Cases of a batch that share one call of numpy, at the least."""
    batched_share: float = 0.3
    """The share of a plan's seconds that one more case of a batch takes."""
    per_batched_pair: float = 4e-10
    """Seconds for one product of a dense join in a batch, where BLAS seldom helps."""
    draws_per_effort: int = 300
    most_effort: float = 30
    """So many draws of parameters earn guesses their usual work once more, up to this factor."""

    # One circuit for many cases, or one for each
    per_row: float = 1e-8
    """Seconds to evaluate one row of a table for one case."""
    per_circuit: float = 3e-3
    """Seconds to compile a case's own circuit, beside `per_rule` for each ground rule."""
    per_rule: float = 2e-5
    long_chunk: int = 256
    """Scenarios of a first chunk from which more are expected to follow."""
    long_stream: int = 2048
    """Scenarios that a circuit is then planned for."""
    much_wider: float = 4
    """The factor by which one circuit for all cases may be slower than a case's own."""
    expected_iterations: int = 10
    """Evaluations of each example that learning is taken to need, in that choice."""
    few_cases: int = 4
    """Distinct examples that are split into pieces without a thought of one circuit for all."""
    sampled_cases: int = 32
    """Examples that are split on trial, to predict how many shapes all of them have."""
    per_observation: float = 1e-5
    """Seconds to split an example, for each atom that it observes."""
    per_shape_atom: float = 5e-5
    """Seconds to compile a piece of a new shape, for each of its atoms."""
    few_observations: int = 64
    """Observations of one ground program that are sooner split one by one than in arrays."""
    atoms_side_by_side: int = 50_000
    """Atoms of pieces of different shapes that are compiled into one circuit."""

    # A lone network's tables
    quick_network: float = 0.3
    """Seconds of a network's plan that no rewriting of its rules would be worth saving."""
    per_network_entry: float = 2e-5
    """Seconds to turn one entry of a network's table into a rule and back into a factor."""

    # Interchangeable individuals
    few_values: int = 8
    """Constants of a sort that are written out as values. A larger sort holds individuals."""
    most_lifted_instances: int = 512
    """Combinations of values that one rule is written out for."""
    least_lifted_variables: int = 2
    """Variables that some rule must have. With fewer, grounding takes linear time."""
    lifted_grounding: int = 1_500_000
    """Steps of grounding that listing the domains and the questions may take."""
    most_kinds: int = 64
    """Kinds of individuals that are told apart. Planning visits every pair of them."""
    lifted_steps: tuple[int, int] = (5_000, 200_000)
    """The least and the most steps of planning. Between them it gets one for each ground rule."""
    lifted_start: float = 0.01
    """Seconds that counting must be predicted to save."""
    per_lifted_product: float = 2e-6
    """Seconds for one product or power of long decimals."""
    widest_for_a_batch: int = 20
    """The predicted width past which a batch counts for each scenario and compiles nothing."""
    longest_lifted: float = 3600
    """Seconds of counting past which grounding gets its chance, or explains its refusal."""

    # Restructuring for the torch operations
    narrow_chain: int = 16
    """Rows of a chain's tables, up to which its joins may become products of matrices."""
    long_chain: int = 24
    """Joins from which a chain is balanced."""
    layer_on_a_cpu: int = 3000
    """Products of one case that take as long as the calls of one layer."""
    layer_elsewhere: int = 300_000
    """The same on other devices. It is a guess, from the time to launch a kernel."""

    def for_cases(self, cases: int) -> "Costs":
        """Return the costs to plan by, if so many cases share the search and numpy's calls."""
        return self._replace(
            search_share=self.search_share * max(1, cases * self.batched_share),
            annealing_share=self.annealing_share * max(1, cases * self.batched_share),
            per_join=self.per_join / min(cases, self.cases_per_call),
            per_factor=self.per_factor / cases,
            narrow_join=self.narrow_join / cases,
            costly_join=self.costly_join / min(cases, self.cases_per_call),
            per_dense_pair=self.per_dense_pair
            if cases < self.cases_per_call
            else self.per_batched_pair,
        )


COSTS = Costs()
