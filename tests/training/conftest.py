from tests.models.fixtures import backbone_folder, random_backbones

__all__ = ["backbone_folder", "random_backbones"]
