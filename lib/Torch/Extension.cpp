//===- Extension.cpp - The functions that Python calls --------------------===//

#include "Call.h"
#include "Watch.h"

#include <algorithm>

using namespace mlir::nvprims;
using namespace mlir::nvprims::torch;
using runtime::cuda::SimulatedGraph;
using runtime::cuda::SimulatedStream;

/// Runs `body` for Python, which sees what it throws as an exception.
template <Object (*body)(const Object &self, const Object &argument)>
static PyObject *guarded(PyObject *self, PyObject *argument) noexcept {
  try {
    try {
      return body(Object::borrow(self), Object::borrow(argument)).release();
    } catch (const PythonError &) {
      throw;
    } catch (...) {
      Object error =
          Object::steal(PyLong_FromVoidPtr(runtime::captureException()));
      Object exception =
          Object::import("nvprims._calling.native").attr("to_exception")(error);
      PyErr_SetObject(reinterpret_cast<PyObject *>(Py_TYPE(exception.get())),
                      exception.get());
    }
  } catch (const PythonError &error) {
    error.restore();
  }
  return nullptr;
}

static Object none() { return Object::borrow(Py_None); }

template <typename T>
static T &unwrap(const Object &capsule) {
  auto *pointer =
      static_cast<T *>(PyCapsule_GetPointer(capsule.get(), nullptr));
  if (!pointer)
    throw PythonError();
  return *pointer;
}

template <typename T>
static Object wrap(std::unique_ptr<T> owned) {
  return Object::steal(
      PyCapsule_New(owned.release(), nullptr, [](PyObject *capsule) {
        delete static_cast<T *>(PyCapsule_GetPointer(capsule, nullptr));
      }));
}

/// Returns a function for Python that gives `body` the capsule and its
/// argument.
template <Object (*body)(const Object &capsule, const Object &argument)>
static Object bind(const char *name, const Object &capsule) {
  static PyMethodDef method = {name, guarded<body>, METH_O, nullptr};
  return Object::steal(PyCFunction_New(&method, capsule.get()));
}

//===----------------------------------------------------------------------===//
// A linked plan
//===----------------------------------------------------------------------===//

static Object run(const Object &plan, const Object &inputs) {
  return Call(unwrap<Plan>(plan)).run(inputs);
}

static Object getInstance(const Object &plan, const Object &inputs) {
  const Plan &linked = unwrap<Plan>(plan);
  return findInstance(linked, inputs,
                      linked.frozen.empty()
                          ? std::vector<Item>()
                          : fromPython(inputs, /*borrow=*/true));
}

static Object reportFaults(const Object &plan, const Object &) {
  Call(unwrap<Plan>(plan)).reportFaults();
  return none();
}

/// Returns the members of a Python `Executable`.
static Object linkPlan(const Object &, const Object &linked) {
  Object plan = wrap(std::make_unique<Plan>(linked));
  Object functions = Object::newList();
  functions.append(bind<run>("run", plan).get());
  functions.append(bind<getInstance>("find_instance", plan).get());
  functions.append(bind<reportFaults>("report_faults", plan).get());
  return functions;
}

//===----------------------------------------------------------------------===//
// Queries
//===----------------------------------------------------------------------===//

/// Returns what one of PyTorch's functions for a code gives, or None.
static Object findCode(const Object &, const Object &name) {
  auto function = reinterpret_cast<int32_t (*)()>(
      findAtenFunction("aoti_torch_" + name.toString()));
  return function ? Object::ofInteger(function()) : none();
}

namespace {
struct WatchedInputs {
  Watch watch;
  /// The watch's facts keep these alive.
  std::vector<PyObject *> inputs;
};
} // namespace

/// Returns a tuple, or None after a change.
template <bool checksTensors>
static Object getInputs(const Object &capsule, const Object &root) {
  const auto &[watch, inputs] = unwrap<WatchedInputs>(capsule);
  // Allocating may run finalizers, and those may change the tree.
  Object tuple = Object::steal(PyTuple_New(std::ssize(inputs)));
  if (!watch.isTreeUnchanged(root) ||
      (checksTensors && !watch.areTensorsUnchanged()))
    return none();
  for (Py_ssize_t position = 0; PyObject *input : inputs)
    PyTuple_SetItem(tuple.get(), position++, Py_NewRef(input));
  return tuple;
}

/// Takes the arguments of a Watch and a list of inputs. Returns both forms
/// of `getInputs`.
static Object makeWatch(const Object &, const Object &triple) {
  Object watched = wrap(std::make_unique<WatchedInputs>(WatchedInputs{
      Watch(triple[0], triple[1]),
      triple[2].map([](const Object &input) { return input.get(); })}));
  Object functions = Object::newList();
  functions.append(bind<getInputs<true>>("check", watched).get());
  functions.append(bind<getInputs<false>>("get_inputs", watched).get());
  return functions;
}

static Object getDictVersion(const Object &, const Object &dictionary) {
  return Object::ofInteger(getVersionWord(dictionary.get()));
}

static Object follow(const Object &paths, const Object &root) {
  return unwrap<Paths>(paths).follow(root);
}

/// Returns a function that gives a tuple of what lies at these paths.
static Object makeFollower(const Object &, const Object &paths) {
  return bind<follow>("follow", wrap(std::make_unique<Paths>(paths)));
}

static Object pick(const Object &capsule, const Object &items) {
  const auto &positions = unwrap<std::vector<int64_t>>(capsule);
  Object picked = Object::newList(positions.size());
  for (size_t i = 0; int64_t position : positions)
    picked.set(i++, items[position]);
  return picked;
}

/// Returns a function that lists the items of a sequence at these positions.
static Object makePicker(const Object &, const Object &positions) {
  Object owned =
      wrap(std::make_unique<std::vector<int64_t>>(positions.toIntegers()));
  return bind<pick>("pick", owned);
}

/// Takes a list of inputs, and one of the positions of those that a graph
/// changes. Returns a list of (i, j, bytes from i to j) for the inputs whose
/// ranges of addresses meet, where either is changed.
static Object findOverlaps(const Object &, const Object &pair) {
  std::vector<Item> inputs = fromPython(pair[0], /*borrow=*/true);
  std::vector<bool> isChanged(inputs.size());
  for (int64_t position : pair[1].toIntegers())
    isChanged.at(position) = true;

  struct Range {
    long long begin, end, position;
  };
  std::vector<Range> ranges;
  for (size_t position = 0; position < inputs.size(); ++position) {
    const TorchTensor &tensor = inputs[position].tensor;
    if (!tensor || std::ranges::count(tensor.getSizes(), 0))
      continue;
    int64_t span = 1;
    for (const int64_t *stride = tensor.getStrides().data();
         int64_t size : tensor.getSizes())
      span += (size - 1) * *stride++;
    if (auto begin = reinterpret_cast<int64_t>(tensor.getData()))
      ranges.push_back(
          {begin,
           begin + span * int64_t(Aten::get().getWidth(tensor.getDType())),
           int64_t(position)});
  }
  std::ranges::sort(ranges, {}, [](const Range &range) {
    return std::pair(range.begin, range.position);
  });

  Object found = Object::newList();
  for (auto a = ranges.begin(); a != ranges.end(); ++a)
    for (auto b = a + 1; b != ranges.end() && b->begin < a->end; ++b)
      if (isChanged[a->position] || isChanged[b->position])
        found.append(
            Object::steal(Py_BuildValue("LLL", a->position, b->position,
                                        b->begin - a->begin))
                .get());
  Object::check(PyList_Sort(found.get()));
  return found;
}

//===----------------------------------------------------------------------===//
// The simulator's streams, for tests. Any integer names one.
//===----------------------------------------------------------------------===//

static SimulatedStream &getStream(const Object &handle) {
  return SimulatedStream::get(handle.toPointer<void>());
}

/// Sets the calling thread's stream, and returns the one that it had.
static Object setStream(const Object &, const Object &handle) {
  return Object::ofInteger(reinterpret_cast<int64_t>(
      std::exchange(Stream::getSimulatedHandle(), handle.toPointer<void>())));
}

template <void (SimulatedStream::*method)()>
static Object onStream(const Object &, const Object &handle) {
  (getStream(handle).*method)();
  return none();
}

static Object isBehind(const Object &, const Object &handle) {
  return Object::borrow(getStream(handle).putsWorkOff() ? Py_True : Py_False);
}

using Graph = std::shared_ptr<SimulatedGraph>;

static Object endCapture(const Object &, const Object &handle) {
  return wrap(std::make_unique<Graph>(getStream(handle).endCapture()));
}

static Object replay(const Object &, const Object &graph) {
  SimulatedStream::get(Stream::getSimulatedHandle())
      .replay(unwrap<Graph>(graph));
  return none();
}

PyMODINIT_FUNC PyInit__nvprims_torch() {
  static PyMethodDef functions[] = {
      {"link", guarded<linkPlan>, METH_O, nullptr},
      {"find_code", guarded<findCode>, METH_O, nullptr},
      {"find_overlaps", guarded<findOverlaps>, METH_O, nullptr},
      {"watch", guarded<makeWatch>, METH_O, nullptr},
      {"dict_version", guarded<getDictVersion>, METH_O, nullptr},
      {"make_follower", guarded<makeFollower>, METH_O, nullptr},
      {"make_picker", guarded<makePicker>, METH_O, nullptr},
      {"set_stream", guarded<setStream>, METH_O, nullptr},
      {"pause_stream", guarded<onStream<&SimulatedStream::pause>>, METH_O,
       nullptr},
      {"synchronize_stream", guarded<onStream<&SimulatedStream::synchronize>>,
       METH_O, nullptr},
      {"stream_is_behind", guarded<isBehind>, METH_O, nullptr},
      {"begin_capture", guarded<onStream<&SimulatedStream::beginCapture>>,
       METH_O, nullptr},
      {"end_capture", guarded<endCapture>, METH_O, nullptr},
      {"replay", guarded<replay>, METH_O, nullptr},
      {}};
  static PyModuleDef module = {PyModuleDef_HEAD_INIT,
                               "_nvprims_torch",
                               nullptr,
                               0,
                               functions,
                               nullptr,
                               nullptr,
                               nullptr,
                               nullptr};
  return PyModuleDef_Init(&module);
}
