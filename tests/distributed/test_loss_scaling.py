from tests.distributed.jobs import launch

PROGRAM = """
from mxcy import autograd, gluon, kv, nd
from mxcy.contrib import amp

store, net = kv.create("dist_sync"), gluon.nn.Dense(1, use_bias=False, weight_initializer="zeros", in_units=1)
net.cast("float16")
net.initialize()
trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1}, store)
amp.init_trainer(trainer)
for slope in (4 if store.rank else 0.125, 0.125):
    with autograd.record():
        loss = net(nd.ones((1, 1), dtype="float16")).astype("float32") * slope
    with amp.scale_loss(loss, trainer) as scaled:
        scaled.backward()
    trainer.step(2)
assert (net.weight.data().asscalar(), amp.loss_scale(trainer)) == (-0.125, 2**15)
"""


def test_an_overflow_on_one_rank_skips_the_step_on_all():
    job = launch(2, "-c", PROGRAM)
    assert job.returncode == 0, job.stderr
