{-# LANGUAGE LambdaCase #-}
{-# LANGUAGE OverloadedStrings #-}

-- | The answer to a check. Fields that this release does not know are ignored.
module Tensorwell.Signature.Report (Report (..), Difference (..), DifferenceKind (..)) where

import Data.Aeson (FromJSON (..), withObject, withText, (.:), (.:?))
import Data.Map.Strict (Map)
import Data.Text (Text)

-- | Whether some tensors fit a signature.
data Report = Report
  { -- | Whether there are no differences.
    reportOk :: Bool,
    -- | Each length that was found, from the first tensor that has it.
    reportDims :: Map Text Int,
    -- | In the signature's order, and then the extra tensors.
    reportDifferences :: [Difference]
  }
  deriving (Eq, Show)

-- | One way in which a tensor does not fit.
data Difference = Difference
  { -- | The tensor's name.
    differenceName :: Text,
    differenceKind :: DifferenceKind,
    -- | What the file has, unless the tensor is missing.
    differenceActual :: Maybe Text,
    -- | What the signature asks for, unless the tensor is extra.
    differenceExpected :: Maybe Text,
    -- | For a shape, which lengths are at fault.
    differenceHint :: Maybe Text
  }
  deriving (Eq, Show)

-- | What differs about a tensor.
data DifferenceKind
  = -- | The signature has the tensor, and the file does not.
    Missing
  | -- | The file has the tensor, and the signature does not.
    Extra
  | -- | Its rank or one of its lengths does not fit.
    ShapeDiffers
  | DTypeDiffers
  | -- | A kind from a later release, as the server spells it.
    OtherKind Text
  deriving (Eq, Show)

instance FromJSON Report where
  parseJSON = withObject "report" $ \o -> Report <$> o .: "ok" <*> o .: "dims" <*> o .: "differences"

instance FromJSON Difference where
  parseJSON = withObject "difference" $ \o ->
    Difference <$> o .: "name" <*> o .: "kind" <*> o .:? "actual" <*> o .:? "expected" <*> o .:? "hint"

instance FromJSON DifferenceKind where
  parseJSON =
    withText "kind" $
      pure . \case
        "missing" -> Missing
        "extra" -> Extra
        "shape" -> ShapeDiffers
        "dtype" -> DTypeDiffers
        other -> OtherKind other
