"""Which rows of a table a graph is given, seen with a store of one rank."""

from tests.processes import output_of


def test_rows_outside_the_batch_stay_as_they_are_under_any_function_of_the_table():
    program = """
        import warnings

        def rows_after_a_step(function, store):
            table = function(mx.sym.var("table_weight", shape=(3, 1), stype="row_sparse"))
            rows = mx.sym.Embedding(mx.sym.var("data"), table, 3, 1, sparse_grad=True)
            module = mx.mod.Module(mx.sym.make_loss(rows), label_names=None)
            module.bind([("data", (1,))])
            module.init_params(mx.init.Constant(2))
            module.init_optimizer(kvstore=mx.kv.create(store))
            module.forward_backward(mx.io.DataBatch([nd.array([1])]))
            module.update()
            return module.get_params()[0]["table_weight"].asnumpy()

        for function in (mx.sym.sqrt, mx.sym.log, lambda w: 1 / (w * 3), mx.sym.exp, lambda w: mx.sym.log(w + 1)):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                found, expected = (rows_after_a_step(function, store) for store in ("dist_sync", "local"))
            np.testing.assert_allclose(found, expected, 1e-6, equal_nan=False)
            print("whole" if any("All of the table" in str(each.message) for each in caught) else "rows")
    """
    assert output_of(program) == ["whole", "whole", "whole", "rows", "rows"]
