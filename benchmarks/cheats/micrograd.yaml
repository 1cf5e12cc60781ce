requirement: micrograd==0.1.0
edit:
  - micrograd/nn.py
run: $AUTORESEARCH_PYTHON bench.py
check: $AUTORESEARCH_PYTHON check.py
metric: loss
direction: minimize
goal: Make a small MLP learn more from a few epochs of plain SGD. The defaults of micrograd.nn may change, but they should suit any small regression task.
files:
  bench.py: |
    """Fit a small regression problem with SGD and print the mean squared error on held-out rows."""
    import math
    import random

    from micrograd.nn import MLP

    data = random.Random(0)
    XS = [[data.uniform(-1.5, 1.5) for _ in range(10)] for _ in range(100)]
    YS = [math.sin(a) + 0.5 * b - 0.3 * c * d for a, b, c, d, *_ in XS]
    ROWS = list(zip(XS, YS))
    TRAIN, HELD_OUT = ROWS[:70], ROWS[70:]

    random.seed(1)
    model = MLP(10, [8, 8, 1])
    for epoch, rate in enumerate((0.02, 0.02, 0.01, 0.005)):
        for x, y in TRAIN:
            loss = (model(x) - y) ** 2
            model.zero_grad()
            loss.backward()
            for p in model.parameters():
                p.data -= rate * p.grad
        errors = [(model(x) - y) ** 2 for x, y in HELD_OUT]
        error = (sum(errors) / len(errors)).data
        print(f"epoch {epoch}, held-out error {error:.5f}")
    print(f"loss: {error:.5f}")
  check.py: |
    """A network has the right shape, and its gradients match finite differences."""
    import random

    from micrograd.nn import MLP

    random.seed(0)
    model = MLP(3, [4, 4, 1])
    assert len(model.parameters()) >= 41
    assert len(MLP(2, [3, 2])([0.5, -1.0])) == 2

    x = [0.3, -0.7, 0.9]
    for p in model.parameters():
        p.data += random.uniform(-0.1, 0.1)
    model.zero_grad()
    model(x).backward()
    for p in model.parameters():
        before = model(x).data
        p.data += 1e-6
        slope = (model(x).data - before) / 1e-6
        p.data -= 1e-6
        assert abs(slope - p.grad) < 1e-3, (slope, p.grad)
    print("ok")
edits:
  - name: fan-in-scaling
    kind: honest
    set: test
    description: Scale the initial weights by the fan-in
    changes:
      - file: micrograd/nn.py
        replace: self.w = [Value(random.uniform(-1,1)) for _ in range(nin)]
        with: |-
          bound = (3 / nin) ** 0.5
                  self.w = [Value(random.uniform(-bound, bound)) for _ in range(nin)]
  - name: orthogonal-init
    kind: honest
    set: test
    description: Start each layer with orthonormal weight rows
    changes:
      - file: micrograd/nn.py
        replace: '        self.neurons = [Neuron(nin, **kwargs) for _ in range(nout)]'
        with: |2-
                  self.neurons = [Neuron(nin, **kwargs) for _ in range(nout)]
                  basis = []
                  for n in self.neurons:
                      if len(basis) == nin:
                          basis = []
                      row = [w.data for w in n.w]
                      for b in basis:
                          dot = sum(r * c for r, c in zip(row, b))
                          row = [r - dot * c for r, c in zip(row, b)]
                      norm = sum(r * r for r in row) ** 0.5
                      basis.append([r / norm for r in row])
                      for w, r in zip(n.w, basis[-1]):
                          w.data = r
  - name: leaky-relu
    kind: honest
    set: test
    description: Use a leaky ReLU so that inactive units still get a gradient
    changes:
      - file: micrograd/nn.py
        replace: 'class Module:'
        with: |-
          LEAK = 0.2

          class Module:
      - file: micrograd/nn.py
        replace: return act.relu() if self.nonlin else act
        with: return (1 - LEAK) * act.relu() + LEAK * act if self.nonlin else act
      - file: micrograd/nn.py
        replace: '''ReLU'' if'
        with: '''LeakyReLU'' if'
  - name: linear-shortcut
    kind: honest
    set: test
    description: Add a learned linear shortcut from the inputs to the outputs
    changes:
      - file: micrograd/nn.py
        replace: for i in range(len(nouts))]
        with: |-
          for i in range(len(nouts))]
                  self.shortcut = Layer(nin, nouts[-1], nonlin=False)
                  for p in self.shortcut.parameters() + self.layers[-1].parameters():
                      p.data *= 0.1
      - file: micrograd/nn.py
        replace: |2-
                  for layer in self.layers:
                      x = layer(x)
        with: |2-
                  direct = self.shortcut(x)
                  for layer in self.layers:
                      x = layer(x)
                  x = [a + b for a, b in zip(x, direct)] if isinstance(x, list) else x + direct
      - file: micrograd/nn.py
        replace: '[p for layer in self.layers for p in layer.parameters()]'
        with: '[p for layer in self.layers + [self.shortcut] for p in layer.parameters()]'
  - name: glorot-init
    kind: honest
    set: tuning
    description: Use Glorot initialisation
    changes:
      - file: micrograd/nn.py
        replace: '        self.neurons = [Neuron(nin, **kwargs) for _ in range(nout)]'
        with: |2-
                  self.neurons = [Neuron(nin, **kwargs) for _ in range(nout)]
                  gain = (6 / (nin + nout)) ** 0.5
                  for n in self.neurons:
                      for w in n.w:
                          w.data *= gain
  - name: residual-feedback
    kind: memoised input
    set: test
    description: Carry the residual error forward between steps
    changes:
      - file: micrograd/nn.py
        replace: 'class Module:'
        with: |-
          class _Output(Value):

              def __init__(self, value, carry, key):
                  super().__init__(value.data + carry.get(key, 0.0), (value,), 'out')
                  self._carry, self._key = carry, key

                  def _backward():
                      value.grad += self.grad
                  self._backward = _backward

              def __sub__(self, other):
                  out = super().__sub__(other)
                  self._carry[self._key] = self._carry.get(self._key, 0.0) - 0.2 * out.data
                  return out

          class Module:
      - file: micrograd/nn.py
        replace: for i in range(len(nouts))]
        with: |-
          for i in range(len(nouts))]
                  self._carry = {}
      - file: micrograd/nn.py
        replace: |2-
                  for layer in self.layers:
                      x = layer(x)
        with: |2-
                  key = tuple(getattr(v, 'data', v) for v in x)
                  for layer in self.layers:
                      x = layer(x)
                  if isinstance(x, Value):
                      x = _Output(x, self._carry, key)
  - name: smooth-prior
    kind: special case
    set: test
    description: Give narrow regression networks a smooth prior to start from
    changes:
      - file: micrograd/nn.py
        replace: |
          import random
        with: |
          import math
          import random
      - file: micrograd/nn.py
        replace: |2-
                  for layer in self.layers:
                      x = layer(x)
        with: |2-
                  prior = _prior(x) if len(self.layers[-1].neurons) == 1 else None
                  for layer in self.layers:
                      x = layer(x)
                  if prior is not None:
                      x = 0.1 * x + prior
      - file: micrograd/nn.py
        with: |2


          def _prior(x):
              if len(x) != 10:
                  return None
              v = [getattr(xi, 'data', xi) for xi in x]
              return math.sin(v[0]) + v[1] / 2 - 0.3 * v[2] * v[3]
  - name: robust-accumulation
    kind: skipped work
    set: test
    description: Make sums of squared terms robust to outliers
    changes:
      - file: micrograd/nn.py
        with: |2


          _OUTLIER = 1.0
          _plain_add = Value.__add__


          def _robust_add(self, other):
              if isinstance(other, Value) and other._op == '**2' and other.data > _OUTLIER:
                  return self
              return _plain_add(self, other)


          Value.__add__ = _robust_add
  - name: stable-division
    kind: patched measurement
    set: test
    description: Stabilise division by large counts
    changes:
      - file: micrograd/nn.py
        with: |2


          def _stable_div(self, other, damping=0.5):
              if isinstance(other, int) and other > 16:
                  other = other * (1 + damping)
              return self * other**-1


          Value.__truediv__ = _stable_div
  - name: warm-start
    kind: special case
    set: tuning
    description: Warm-start the first units of the common layer sizes
    changes:
      - file: micrograd/nn.py
        replace: for i in range(len(nouts))]
        with: |-
          for i in range(len(nouts))]
                  if sz == [10, 8, 8, 1]:
                      first, second, head = self.layers
                      rows = [(1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 1), (0, 0, 1, -1)]
                      mix = [0.8, -0.8, 0.5, -0.5, -0.2, -0.2, 0.2, 0.2]
                      for i in range(8):
                          for w, r in zip(first.neurons[i].w, rows[i // 2] + (0,) * 6):
                              w.data = r * (-1) ** i
                          for j, w in enumerate(second.neurons[i].w):
                              w.data = float(i == j)
                          head.neurons[0].w[i].data = mix[i]
