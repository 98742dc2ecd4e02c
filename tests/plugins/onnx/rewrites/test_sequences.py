from onnx_repairs import assert_repaired, normal, parsed

CALLS = [{"x": normal(2, 5, 4)}, {"x": normal(3, 1, 4)}, {"x": normal(1, 8, 4)}]
NUMBERS = {"zero": 0, "one": 1, "two": 2, "last": -1, "go": True}


def model(output, body):
    return parsed(f"(float[n,t,4] x) => ({output} y) {{ {body} }}", 17, **NUMBERS)


def test_a_loop_reads_one_sequence_and_appends_to_another():
    body = """
        items = SplitToSequence<axis=1, keepdims=0>(x)
        count = SequenceLength(items)
        first = SequenceAt(items, zero)
        none = SequenceEmpty()
        end, all = Loop(count, go, first, none) <body = step
            (int64 i, bool more, state, seen) => (bool again, next, longer) {
            item = SequenceAt(items, i)
            sum = Add(state, item)
            next = Tanh(sum)
            longer = SequenceInsert(seen, next)
            again = Identity(more) }>
        y = ConcatFromSequence<axis=1, new_axis=1>(all)"""
    assert_repaired(model("float[n,t,4]", body), *CALLS)


def test_a_loop_reads_the_sequence_that_it_grows_with_items_of_other_shapes():
    body = """
        start = SequenceConstruct(x)
        all = Loop(two, go, start) <body = step
            (int64 i, bool more, seen) => (bool again, longer) {
            latest = SequenceAt(seen, zero)
            doubled = Concat<axis=1>(latest, x)
            longer = SequenceInsert(seen, doubled, zero)
            again = Identity(more) }>
        y = ConcatFromSequence<axis=1>(all)"""
    assert_repaired(model("float[n,?,4]", body), *CALLS)


def test_uneven_parts_are_changed_and_joined_again():
    body = """
        parts = SplitToSequence<axis=1>(x, two)
        tail = SequenceAt(parts, last)
        negated = Neg(tail)
        more = SequenceInsert(parts, negated, last)
        fewer = SequenceErase(more)
        y = ConcatFromSequence<axis=-2>(fewer)"""
    assert_repaired(model("float[n,t,4]", body), *CALLS)


def test_a_sequence_is_mapped():
    body = """
        rows = SplitToSequence(x)
        mapped = SequenceMap(rows) <body = each (float[1,t,4] row) => (float[1,t,4] bent) {
            bent = Softmax<axis=1>(row) }>
        y = ConcatFromSequence<axis=0>(mapped)"""
    assert_repaired(model("float[n,t,4]", body), *CALLS)


def test_an_if_in_a_loop_appends_only_some_items():
    body = """
        items = SplitToSequence<axis=1>(x)
        count = SequenceLength(items)
        start = SequenceConstruct(x)
        all = Loop(count, go, start) <body = step
            (int64 i, bool more, seen) => (bool again, next) {
            rest = Mod(i, two)
            odd = Equal(rest, one)
            next = If(odd) <
                then_branch = a () => (longer) {
                    item = SequenceAt(items, i)
                    longer = SequenceInsert(seen, item) },
                else_branch = b () => (same) { same = Identity(seen) }>
            again = Identity(more) }>
        y = ConcatFromSequence<axis=1>(all)"""
    assert_repaired(model("float[n,?,4]", body), *CALLS)


def test_a_scan_may_read_an_outer_tensor_and_run_backwards():
    body = """
        start = ReduceMean<axes=[1], keepdims=0>(x)
        end, y = Scan(start, x, x) <num_scan_inputs=2, scan_input_axes=[1,1], scan_output_axes=[1],
            scan_input_directions=[0,1], scan_output_directions=[1], body = step
            (state, unread, item) => (next, shown) {
            next = Add(state, item)
            shown = Mul(next, start) }>"""
    assert_repaired(model("float[n,t,4]", body), *CALLS)
