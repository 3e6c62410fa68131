"""Small configurations of well-known models. Each builder gives a module and its inputs."""

import torch
import torch.nn.functional as F
from torch import nn

MODELS = {}


def listed(build):
    MODELS[build.__name__] = build
    return build


def _with_statistics(model, size):
    """Random weights leave norms at the identity and some layers at zero, which hides faults."""
    with torch.no_grad():
        for layer in model.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 0.9
                layer.weight.uniform_(0.5, 1.5)
                layer.bias.normal_(std=0.2)
        for parameter in model.parameters():
            if parameter.abs().max() < 1e-3:
                parameter.normal_(std=0.1)
        model.train()(torch.randn(8, 3, size, size))
    return model.eval(), (torch.randn(4, 3, size, size),)


@listed
def resnet():
    from torchvision.models import resnet

    return _with_statistics(resnet.ResNet(resnet.BasicBlock, [1, 1, 1, 1], num_classes=10), 48)


@listed
def mobilenet_v3():
    from torchvision.models.mobilenetv3 import InvertedResidualConfig as Block
    from torchvision.models.mobilenetv3 import MobileNetV3

    blocks = [
        Block(16, 3, 16, 16, True, "RE", 2, 1, 1.0),
        Block(16, 5, 48, 24, False, "HS", 2, 1, 1.0),
        Block(24, 5, 48, 24, True, "HS", 1, 1, 1.0),
    ]
    return _with_statistics(MobileNetV3(blocks, 32, num_classes=10), 32)


@listed
def densenet():
    from torchvision.models import DenseNet

    return _with_statistics(DenseNet(8, (2, 2), 16, num_classes=10), 32)


@listed
def efficientnet():
    from torchvision.models.efficientnet import EfficientNet, MBConvConfig

    blocks = [MBConvConfig(1, 3, 1, 16, 8, 1), MBConvConfig(4, 5, 2, 8, 16, 2)]
    return _with_statistics(EfficientNet(blocks, 0.2, num_classes=10), 32)


@listed
def convnext():
    from torchvision.models.convnext import CNBlockConfig, ConvNeXt

    blocks = [CNBlockConfig(16, 32, 1), CNBlockConfig(32, None, 1)]
    return _with_statistics(ConvNeXt(blocks, 0.1, num_classes=10), 32)


@listed
def vit():
    from timm.models import VisionTransformer

    model = VisionTransformer(32, 8, num_classes=10, embed_dim=32, depth=2, num_heads=4)
    return _with_statistics(model, 32)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()

        def block(channels, out):
            return nn.Sequential(nn.Conv2d(channels, out, 3, 1, 1), nn.GroupNorm(4, out), nn.SiLU())

        self.down = nn.ModuleList([block(3, 8), block(8, 16), block(16, 16)])
        self.up = nn.ModuleList([block(32, 8), block(16, 8)])
        self.grow = nn.ConvTranspose2d(16, 16, 2, stride=2)
        self.head = nn.Conv2d(8, 2, 1)

    def forward(self, x):
        fine = self.down[0](x)
        coarse = self.down[1](F.max_pool2d(fine, 2))
        x = self.down[2](F.avg_pool2d(coarse, 2))
        x = self.up[0](torch.cat([self.grow(x), coarse], 1))
        x = F.interpolate(x, scale_factor=2, mode="bilinear")
        return self.head(self.up[1](torch.cat([x, fine], 1)))


@listed
def unet():
    return _with_statistics(UNet(), 16)


class FirstOutput(nn.Module):
    """Gives a transformers model positional inputs and one output."""

    def __init__(self, model, *names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs)))[0]


def _transformer(kind, **config):
    import transformers

    config = transformers.AutoConfig.for_model(kind, use_cache=False, vocab_size=100, **config)
    return transformers.AutoModel.from_config(config).eval()


def _tokens(length=12):
    return torch.randint(100, (2, length))


def _padding_mask():
    return (torch.arange(12) < torch.tensor([[12], [7]])).long()


_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}


@listed
def bert():
    model = _transformer("bert", intermediate_size=64, **_SIZES)
    return FirstOutput(model, "input_ids", "attention_mask"), (_tokens(), _padding_mask())


@listed
def gpt2():
    model = _transformer("gpt2", bos_token_id=0, eos_token_id=0, **_SIZES)
    return FirstOutput(model, "input_ids"), (_tokens(),)


@listed
def llama():
    model = _transformer("llama", intermediate_size=48, num_key_value_heads=2, **_SIZES)
    return FirstOutput(model, "input_ids"), (_tokens(),)


@listed
def t5():
    model = _transformer("t5", d_model=32, d_kv=8, d_ff=64, num_layers=1, num_heads=4)
    names = ("input_ids", "attention_mask", "decoder_input_ids")
    return FirstOutput(model, *names), (_tokens(), _padding_mask(), _tokens(5))


@listed
def whisper_encoder():
    tokens = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 0)
    sizes = {"d_model": 48, "encoder_layers": 2, "encoder_ffn_dim": 64, "decoder_layers": 1}
    model = _transformer("whisper", num_mel_bins=8, max_source_positions=10, **sizes, **tokens)
    return FirstOutput(model.encoder, "input_features"), (torch.randn(2, 8, 20),)


class DLRM(nn.Module):
    def __init__(self):
        super().__init__()
        self.tables = nn.ModuleList(nn.EmbeddingBag(50, 8, mode=mode) for mode in ("sum", "mean"))
        self.bottom = nn.Sequential(nn.Linear(5, 16), nn.ReLU(), nn.Linear(16, 8), nn.ReLU())
        self.top = nn.Sequential(nn.Linear(11, 16), nn.ReLU(), nn.Linear(16, 1), nn.Sigmoid())

    def forward(self, dense, ids, offsets):
        dense = self.bottom(dense)
        features = torch.stack([dense, *(table(ids, offsets) for table in self.tables)], 1)
        rows, columns = torch.tril_indices(3, 3, -1)
        pairs = (features @ features.transpose(1, 2))[:, rows, columns]
        return self.top(torch.cat([dense, pairs], 1))


@listed
def dlrm():
    return DLRM().eval(), (torch.randn(4, 5), torch.randint(50, (9,)), torch.tensor([0, 2, 2, 7]))
