//===- Plan.cpp - How a compiled function meets PyTorch -------------------===//

#include "Plan.h"

#include <algorithm>
#include <numeric>

using namespace mlir::nvprims;
using namespace mlir::nvprims::torch;

/// Returns the position of the name of `object`'s `kind` among `names`.
template <typename Enum>
static Enum readKind(const Object &object, const char *attribute,
                     std::initializer_list<std::string_view> names) {
  std::string name = object.attr(attribute).toString();
  const auto *found = std::ranges::find(names, name);
  if (found == names.end())
    runtime::refuse("a plan has the unknown " + std::string(attribute) + " " +
                    name);
  return static_cast<Enum>(found - names.begin());
}

static void readConstant(const Object &object, Expr &expr) {
  expr.object = object.attr("value");
  Object list = Object::newList();
  list.append(expr.object.get());
  if (Object code = object.attr("code"); !code.isNone()) {
    expr.constant = {Item::Kind::Other, code.toInteger()};
  } else if (PyUnicode_Check(expr.object.get())) {
    expr.text = std::make_unique<std::string>(expr.object.toString());
    expr.constant = {Item::Kind::String,
                     reinterpret_cast<int64_t>(expr.text.get())};
  } else {
    expr.constant = std::move(fromPython(list)[0]);
    return;
  }
  expr.constant.object = expr.object.get();
}

static Expr readExpr(const Object &object) {
  Expr expr;
  expr.kind = readKind<Expr::Kind>(
      object, "kind",
      {"constant", "register", "slot", "view", "strided", "list", "apply"});
  if (expr.kind == Expr::Kind::Constant)
    readConstant(object, expr);
  else if (expr.kind == Expr::Kind::Register || expr.kind == Expr::Kind::Slot)
    expr.number = object.attr("number").toInteger();
  else
    expr.parts = object.attr("parts").map(readExpr);
  if (expr.kind == Expr::Kind::Slot)
    expr.holds = readKind<Item::Kind>(
        object, "holds", {"none", "tensor", "int", "float", "bool"});
  if (expr.kind == Expr::Kind::Apply)
    expr.keywords = object.attr("keywords").map([](const Object &name) {
      return Object::borrow(name.get());
    });
  return expr;
}

static void markSlots(const Expr &expr, std::vector<bool> &isRead) {
  if (expr.kind == Expr::Kind::Slot)
    isRead.at(expr.number) = true;
  for (const Expr &part : expr.parts)
    markSlots(part, isRead);
}

static Extern readExtern(const Object &object, size_t numOperands) {
  auto readStrings = [](const Object &strings) {
    return strings.map([](const Object &text) { return text.toString(); });
  };
  Extern call{readExpr(object.attr("call")),
              std::nullopt,
              object.attr("results").toIntegers(),
              object.attr("registers").toIntegers(),
              object.attr("releases").toIntegers(),
              object.attr("gives_views").isTrue(),
              std::vector<bool>(numOperands)};
  markSlots(call.call, call.readsOperand);
  if (Object op = object.attr("schema"); !op.isNone())
    call.op = {op.attr("name").toString(), op.attr("overload").toString(),
               readStrings(op.attr("arguments")),
               readStrings(op.attr("results"))};
  return call;
}

static Argument readArgument(const Object &object) {
  return {object.attr("source").toInteger(),
          readKind<Argument::Kind>(
              object, "kind", {"itself", "size", "stride", "storage_offset"}),
          object.attr("axis").toInteger()};
}

Plan::Plan(const Object &linked)
    : module(linked.attr("module").toPointer<NvprimsModule>()->module),
      function(linked.attr("function").toInteger()),
      instances(linked.attr("instances")),
      addInstance(linked.attr("add_instance")),
      runUnusual(linked.attr("run_unusual")) {
  Object gpu = linked.attr("gpu"), plan = linked.attr("plan");
  device = gpu.isNone() ? TorchDevice{Aten::get().cpu, -1}
                        : TorchDevice{Aten::get().cuda,
                                      static_cast<int32_t>(gpu.toInteger())};
  numInputs = plan.attr("num_inputs").toInteger();
  constantObjects = plan.attr("constants");
  constants = fromPython(constantObjects);
  uses = plan.attr("uses").toIntegers();
  arguments = plan.attr("arguments").map(readArgument);
  outputs = plan.attr("outputs").map(readExpr);
  isUnguarded = plan.attr("is_unguarded").isTrue();
  frozen = plan.attr("frozen").toIntegers();
  isFolded.resize(uses.size());
  for (size_t number = 0; const Argument &argument : arguments)
    if (getInfo().arguments[number++].constant)
      isFolded.at(argument.source) = true;
  if (frozen.empty())
    soleInstance =
        addInstance(Object::steal(PyBytes_FromString("")), Object::newList())
            .attr("handle")
            .toPointer<NvprimsInstance>();

  Object listed = plan.attr("externs");
  for (const abi::CallInfo &call : module->info.calls) {
    bool isExtern = call.kind == abi::CallInfo::Kind::Extern;
    runsOps |= isExtern || isForGpu();
    PyObject *found =
        isExtern ? PyDict_GetItemString(listed.get(), call.target.c_str())
                 : nullptr;
    if (found && !externs.contains(call.target))
      externs.emplace(call.target,
                      readExtern(Object::borrow(found), call.operands.size()));
    calls.push_back(found ? &externs.at(call.target) : nullptr);
  }

  int64_t slot = 0;
  for (const abi::ValueInfo &argument : getInfo().arguments) {
    slot += argument.getNumSlots();
    if (argument.kind == abi::ValueInfo::Kind::Tensor &&
        argument.getNumSlots() == 1 && !isUnguarded && !isForGpu()) {
      Tensor usual = runtime::getStaticTensor(argument);
      layouts.push_back(Aten::get().dtypes[usual.dtype]);
      for (std::span<const int64_t> part : {getSizes(usual), getStrides(usual)})
        layouts.insert(layouts.end(), part.begin(), part.end());
    }
    layoutStarts.push_back(layouts.size());
  }
  resultSlots.push_back(slot);
  for (const abi::ValueInfo &result : getInfo().results)
    resultSlots.push_back(slot += result.getNumSlots());
}
